"""The closed, smooth surface of a mask of any topology."""

import numpy as np

from mreps.imaging.boundary import smooth_sides
from mreps.imaging.masks import padded, tight
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume


def surface_of(mask: Volume) -> Surface | None:
    """Return a surface that has just the mask's voxel centres inside it; None if there are none."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    if not (occupied := tight(mask)):
        return None
    room = padded(occupied, np.full((3, 2), 2))
    image, cubes = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(*room.grid.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(smooth_sides(room.array)[0].ravel("F"), deep=True))
    cubes.SetInputData(image)
    cubes.SetValue(0, 0.0)
    cubes.ComputeNormalsOff()
    cubes.Update()
    mesh = cubes.GetOutput()
    triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
    return Surface(vtk_to_numpy(mesh.GetPoints().GetData()), triangles).transformed(room.matrix)
