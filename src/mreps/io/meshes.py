"""Surfaces and spokes as files. Slicer reads the mark `SPACE`, and takes a file without one as LPS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.io import limits
from mreps.io.files import RAS_TO_LPS, Source, as_points, atomic, existing, reading
from mreps.io.ply import parse_ply

SPOKES_ENDING = ".spokes.vtp"


def write_surface(target: Source, surface: Surface, arrays: Mapping[str, Array] = {}) -> None:
    _write(target, surface_mesh(surface, arrays))


def write_lines(target: Source, starts: Array, ends: Array) -> None:
    _write(target, lines_mesh(starts, ends))


def surface_mesh(surface: Surface, arrays: Mapping[str, Array] = {}) -> Any:
    """Return a vtkPolyData with normals and these values at its vertices."""
    from vtkmodules.util.numpy_support import numpy_to_vtk

    mesh = surface.polydata()
    mesh.GetPointData().SetNormals(numpy_to_vtk(surface.normals.astype(np.float32), deep=True))
    for name, values in arrays.items():
        array = numpy_to_vtk(values.astype(np.uint8) if values.dtype == bool else values, deep=True)
        array.SetName(name)
        mesh.GetPointData().AddArray(array)
    return mesh


def lines_mesh(starts: Array, ends: Array) -> Any:
    """Return a vtkPolyData with a line from each start to its end."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    mesh, points, lines = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(np.stack([starts, ends], axis=1).reshape(-1, 3), deep=True))
    lines.SetData(2, numpy_to_vtkIdTypeArray(np.arange(2 * len(starts), dtype=np.int64), deep=True))
    mesh.SetPoints(points)
    mesh.SetLines(lines)
    return mesh


def read_surface(source: Source) -> Surface:
    """Read a closed surface from `.vtp`, `.stl` or `.ply`, with its triangles facing outwards."""
    path = existing(source)
    with reading(path, "surface"):
        limits.check_count(path, path.stat().st_size, limits.SURFACE_BYTES, "bytes")
        points, faces, space = _read_ply(path) if path.suffix.lower() == ".ply" else _read_with_vtk(path)
        if not len(faces):
            raise InputError(f"{path} holds points and no surface. Give a closed surface.")
        vertices, merged = np.unique(as_points(points), axis=0, return_inverse=True)
        triangles = merged.ravel()[faces]
    surface = Surface(vertices, triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)])
    _require_closed(path, surface)
    if surface.volume_mm3 < 0:
        surface = Surface(vertices, surface.triangles[:, ::-1])
    return surface.transformed(RAS_TO_LPS) if space == "RAS" else surface


def _write(target: Source, mesh: Any) -> None:
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    space, writer = vtkStringArray(), vtkXMLPolyDataWriter()
    mesh.GetPolys().ConvertTo32BitStorage()  # half as much to compress
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    mesh.GetFieldData().AddArray(space)
    writer.SetInputData(mesh)
    writer.SetCompressionLevel(1)
    writer.WriteToOutputStringOn()
    writer.Write()
    with atomic(target) as draft:
        draft.write_bytes(writer.GetOutputString().encode())


def _read_ply(path: Path) -> tuple[Any, Any, str]:
    return *parse_ply(path.read_bytes()), _space_in_header(path)


def _read_with_vtk(path: Path) -> tuple[Any, Any, str]:
    """Return the points, the triangles and the space; raise ValueError where VTK would only log an error."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonCore import vtkObject
    from vtkmodules.vtkFiltersCore import vtkTriangleFilter
    from vtkmodules.vtkIOGeometry import vtkSTLReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    reader: Any = vtkSTLReader() if path.suffix.lower() == ".stl" else vtkXMLPolyDataReader()
    errors = []
    reader.AddObserver("ErrorEvent", lambda *_: errors.append(True))
    reader.SetFileName(str(path))
    shown = vtkObject.GetGlobalWarningDisplay()
    vtkObject.GlobalWarningDisplayOff()
    try:
        reader.Update()
    finally:
        vtkObject.SetGlobalWarningDisplay(shown)
    mesh, triangles = reader.GetOutput(), vtkTriangleFilter()
    if errors or not mesh.GetNumberOfPoints():
        raise ValueError("VTK finds no mesh in it")
    if not (mesh.GetNumberOfPolys() or mesh.GetNumberOfStrips()):
        held = "lines, such as planar contours," if mesh.GetNumberOfLines() else "points"
        raise InputError(f"{path} holds {held} and no surface. Export it from Slicer as a closed surface.")
    for cells in (mesh.GetPolys(), mesh.GetStrips()):
        corners = vtk_to_numpy(cells.GetConnectivityArray())
        if not cells.IsValid() or ((corners < 0) | (corners >= mesh.GetNumberOfPoints())).any():
            raise ValueError("its faces name points that are not there")
    triangles.SetInputData(mesh)
    triangles.Update()
    faces = vtk_to_numpy(triangles.GetOutput().GetPolys().GetConnectivityArray()).reshape(-1, 3)
    mark = mesh.GetFieldData().GetAbstractArray("SPACE")
    space = _space_in_header(path) if mark is None else mark.GetVariantValue(0).ToString()
    return vtk_to_numpy(mesh.GetPoints().GetData()), faces, space


def _space_in_header(path: Path) -> str:
    with path.open("rb") as file:
        return "RAS" if b"SPACE=RAS" in file.read(1024) else "LPS"


def _require_closed(path: Path, surface: Surface) -> None:
    starts, ends = surface.triangles.ravel(), np.roll(surface.triangles, 1, axis=1).ravel()
    edges = np.minimum(starts, ends) * len(surface.vertices) + np.maximum(starts, ends)
    if loose := np.count_nonzero(np.unique(edges, return_counts=True)[1] % 2):
        raise InputError(
            f"{path} is not a closed surface: {loose:,} edges border a hole. "
            "Fill the holes, or copy the file again."
        )
    if abs(surface.volume_mm3) < 1e-9:
        raise InputError(f"{path} encloses nothing. Give a closed surface, in millimetres.")
