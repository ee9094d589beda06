"""Files as a clinic's programs write them, made without mreps' own writers."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from typing import NamedTuple

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import (
    CTImageStorage,
    ExplicitVRLittleEndian,
    RTStructureSetStorage,
    SpatialRegistrationStorage,
    generate_uid,
)

from mreps.imaging.surface import Surface
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io.images.files import unpack_sitk

CENTRE = np.array([40.0, -25.0, 10.0])
RADII = np.array([20.0, 14.0, 10.0])
PATIENT_NAME, PATIENT_ID = "Müller^Jörg", "MRN-0012345"


class Organ(NamedTuple):
    name: str
    value: int | str | None = None


def grid_round(centre=CENTRE, spacing=(1.5, 1.5, 2.0), reach=32.0, turn=None):
    linear = (np.eye(3) if turn is None else turn) * spacing
    shape = np.rint(2 * reach / np.array(spacing)).astype(int)
    return Grid(tuple(shape), affine(linear, centre - linear @ (shape - 0.8) / 2))


def centres(grid):
    return grid.world(np.moveaxis(np.indices(grid.shape), 0, -1))


def _reach(directions):
    """How far the ellipsoid reaches along unit directions of its own scaled space: a bump on one side."""
    return 1 + 0.3 * np.exp(4 * (directions @ [0.6, 0.64, 0.48] - 1))


def within_ellipsoid(points, centre=CENTRE, radii=RADII):
    scaled = (points - centre) / radii
    length = np.linalg.norm(scaled, axis=-1)
    return length < _reach(scaled / np.maximum(length, 1e-9)[..., None])


def ellipsoid(grid=None, centre=CENTRE, radii=RADII):
    """An off-centre ellipsoid with three different axes and a bump, so that any flip shows."""
    grid = grid or grid_round(centre)
    return Volume(within_ellipsoid(centres(grid), centre, radii), grid.index_to_world)


@cache
def ellipsoid_surface():
    from scipy.spatial import ConvexHull

    k = np.arange(2000) + 0.5
    z, angle = 1 - k / 1000, k * np.pi * (3 - 5**0.5)
    sphere = np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]
    triangles = ConvexHull(sphere).simplices
    inward = np.linalg.det(sphere[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    return Surface(CENTRE + sphere * _reach(sphere)[:, None] * RADII, triangles)


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def dice_with_ellipsoid(mask):
    return dice(mask.array, within_ellipsoid(centres(mask.grid)))


def centroid(mask):
    return mask.grid.world(np.argwhere(mask.array).mean(axis=0))


def save(path, volume, fields=None, compress=False):
    array = volume.array.astype(np.uint8) if volume.array.dtype == bool else volume.array
    image = sitk.GetImageFromArray(array.T)
    image.SetSpacing(volume.grid.spacing)
    image.SetOrigin(volume.index_to_world[:3, 3])
    image.SetDirection((volume.index_to_world[:3, :3] / volume.grid.spacing).ravel())
    for key, value in (fields or {}).items():
        image.SetMetaData(key, str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path), compress)
    return path


def save_nifti_with_sform(path, array, matrix):
    """Write a NIfTI file whose only geometry is an sform, which may be skewed."""
    save(path, Volume(array, np.eye(4)))
    data = bytearray(path.read_bytes())
    data[80:92] = np.linalg.norm(matrix[:3, :3], axis=0).astype("<f4").tobytes()
    data[252:256] = np.array([0, 1], "<i2").tobytes()
    data[280:328] = (np.diag([-1, -1, 1, 1]) @ matrix)[:3].astype("<f4").tobytes()
    path.write_bytes(data)
    return path


def save_layers(path, grid, layers, segments):
    """Write a .seg.nrrd as Slicer does. `segments` lists (name, layer, value)."""
    vectors = " ".join(f"({x},{y},{z})" for x, y, z in grid.index_to_world[:3, :3].T)
    lines = [
        "NRRD0004",
        "type: unsigned char",
        "dimension: 4",
        "space: left-posterior-superior",
        f"sizes: {len(layers)} {' '.join(map(str, grid.shape))}",
        f"space directions: none {vectors}",
        "kinds: list domain domain domain",
        "encoding: raw",
        "space origin: ({},{},{})".format(*grid.index_to_world[:3, 3]),
    ]
    for n, (name, layer, value) in enumerate(segments):
        own = {"ID": f"Segment_{n}", "Name": name, "Layer": layer, "LabelValue": value}
        lines += [f"Segment{n}_{key}:={text}" for key, text in own.items()]
    path.write_bytes("\n".join([*lines, "", ""]).encode() + np.array(layers, np.uint8).tobytes(order="F"))
    return path


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def decimals(values):
    return [f"{value:.9g}" for value in np.ravel(values)]


def save_dicom(path, dataset, syntax=ExplicitVRLittleEndian):
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, volume, positions=None, **tags):
    """Write a CT a file a slice, under names that are not in order; return the files in slice order."""
    grid, files = volume.grid, []
    if positions is None:
        positions = grid.world(np.outer(np.arange(grid.shape[2]), [0, 0, 1]))
    shared = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": CTImageStorage,
        "PatientName": PATIENT_NAME,
        "PatientID": PATIENT_ID,
        "PatientPosition": "HFS",
        "StudyInstanceUID": generate_uid(),
        "StudyDate": "20240102",
        "StudyTime": "0930",
        "StudyID": "7",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 2,
        "FrameOfReferenceUID": generate_uid(),
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "ImageOrientationPatient": decimals((grid.index_to_world[:3, :2] / grid.spacing[:2]).T),
        "PixelSpacing": decimals(grid.spacing[1::-1]),
        "SliceThickness": "1",
        "Columns": grid.shape[0],
        "Rows": grid.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        "RescaleIntercept": "-1024",
        "RescaleSlope": "1",
    } | tags
    stored = (volume.array - float(shared["RescaleIntercept"])) / float(shared["RescaleSlope"])
    for k, shuffled in enumerate(np.random.default_rng(0).permutation(len(positions))):
        dataset = item(
            **shared,
            SOPInstanceUID=generate_uid(),
            InstanceNumber=int(shuffled),
            ImagePositionPatient=decimals(positions[k]),
            PixelData=np.rint(stored[:, :, k].T).clip(0).astype("<u2").tobytes(),
        )
        files.append(save_dicom(folder / f"IM{shared['SeriesNumber']}_{shuffled}", dataset))
    return files


def save_enhanced(path, frames, heights, groups=None, syntax=ExplicitVRLittleEndian, **tags):
    """Write frames, indexed [frame, row, column], of 1 mm pixels. `groups` gives each one's own."""
    frames = np.asarray(frames)
    own = [
        item(PlanePositionSequence=[item(ImagePositionPatient=decimals([0, 0, z]))], **more)
        for z, more in zip(heights, groups or [{}] * len(heights), strict=True)
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], SliceThickness=2)],
    )
    values = {
        "SOPClassUID": pydicom.uid.EnhancedMRImageStorage,
        "SOPInstanceUID": generate_uid(),
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 8,
        "FrameOfReferenceUID": generate_uid(),
        "Modality": "MR",
        "NumberOfFrames": len(frames),
        "Rows": frames.shape[1],
        "Columns": frames.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * frames.itemsize,
        "BitsStored": 8 * frames.itemsize,
        "HighBit": 8 * frames.itemsize - 1,
        "PixelRepresentation": int(frames.dtype.kind == "i"),
        "PixelData": frames.tobytes(),
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": own,
    }
    return save_dicom(path, item(**values | tags), syntax)


def rewrite(files, change):
    """Call `change` on each DICOM file's data set, or update that with it, and save it again."""
    for file in files:
        dataset = pydicom.dcmread(file)
        change(dataset) if callable(change) else dataset.update(change)
        dataset.save_as(file)


def ct_of(mask):
    return mask.with_array(np.where(mask.array, 100, -100).astype(np.int16))


def save_structure_set(path, rois, slice_file=None, kind="CLOSED_PLANAR"):
    """Write {name: list of (n, 3) points}, referring to the series of `slice_file` if that is given."""
    image = pydicom.dcmread(slice_file) if slice_file else None
    frame = image.FrameOfReferenceUID if image else generate_uid()
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=generate_uid(),
        Modality="RTSTRUCT",
        PatientName=PATIENT_NAME,
        PatientID=PATIENT_ID,
        StructureSetLabel="plan",
        StructureSetROISequence=[
            item(ROINumber=10 - n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for n, name in enumerate(rois)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=10 - n, ContourSequence=[_contour(points, kind) for points in contours])
            for n, contours in enumerate(rois.values())
        ][::-1],
    )
    if image:
        study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=image.SeriesInstanceUID)])
        dataset.ReferencedFrameOfReferenceSequence = [
            item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
        ]
    return save_dicom(path, dataset)


def _contour(points, kind):
    """`points` may be a pair, with a type of its own first."""
    kind, points = points if isinstance(points, tuple) else (kind, points)
    return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=decimals(points))


def save_registration(path, fixed, moving, moving_to_fixed, *more):
    """Write a rigid REG. `fixed` and `moving` are slice files, or frame of reference UIDs.

    `moving_to_fixed` is an LPS matrix, or several that apply in turn. `more` are further (frame, matrix).
    """

    def uid(frame):
        return frame if isinstance(frame, str) else pydicom.dcmread(frame).FrameOfReferenceUID

    def placed(frame, matrices):
        steps = [
            item(
                FrameOfReferenceTransformationMatrixType="RIGID",
                FrameOfReferenceTransformationMatrix=decimals(matrix),
            )
            for matrix in np.reshape(matrices, (-1, 4, 4))
        ]
        return item(FrameOfReferenceUID=uid(frame), MatrixRegistrationSequence=[item(MatrixSequence=steps)])

    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=SpatialRegistrationStorage,
        SOPInstanceUID=generate_uid(),
        Modality="REG",
        PatientName=PATIENT_NAME,
        PatientID=PATIENT_ID,
        FrameOfReferenceUID=uid(fixed),
        RegistrationSequence=[
            placed(*pair) for pair in [(fixed, np.eye(4)), (moving, moving_to_fixed), *more]
        ],
    )
    return save_dicom(path, dataset)


def from_sitk(image):
    (volume,) = unpack_sitk(image).layers
    return volume


def circle(x, y, z, radius, count=48):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.c_[x + radius * np.cos(angles), y + radius * np.sin(angles), np.full(count, z)]


def run(program, *arguments):
    """Return what a program that checks DICOM says."""
    if not shutil.which(program) and not (os.environ.get("CI") and sys.platform == "linux"):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def markup(points, kind="Fiducial", labels=None, **keys):
    labels = labels or [f"F-{n + 1}" for n in range(len(points))]
    placed = [
        {"label": text, "position": list(map(float, at))} for text, at in zip(labels, points, strict=True)
    ]
    return {"type": kind, "coordinateSystem": "LPS", "controlPoints": placed} | keys


def save_markups(path, *markups):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"markups": markups}, indent=2), encoding="utf-8")
    return path


def save_surface(path, surface, space="LPS", binary=True):
    """Write a model with its coordinate system where Slicer puts it."""
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkIOGeometry import vtkSTLWriter
    from vtkmodules.vtkIOPLY import vtkPLYWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    mesh = surface.polydata()
    if path.suffix == ".vtp":
        writer, mark = vtkXMLPolyDataWriter(), vtkStringArray()
        mark.SetName("SPACE")
        mark.InsertNextValue(space)
        mesh.GetFieldData().AddArray(mark)
        writer.SetDataMode(writer.Appended if binary else writer.Binary)
    else:
        writer = vtkSTLWriter() if path.suffix == ".stl" else vtkPLYWriter()
        (writer.SetHeader if path.suffix == ".stl" else writer.AddComment)(f"3D Slicer output. SPACE={space}")
        writer.SetFileType(2 if binary else 1)
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def marching_cubes(values, grid):
    """Return the surface where values on a grid pass 0. They are positive inside."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    image, cubes = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(grid.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(values.astype(float).ravel("F"), deep=True))
    cubes.SetInputData(image)
    cubes.SetValue(0, 0)
    cubes.Update()
    mesh = cubes.GetOutput()
    triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
    return Surface(vtk_to_numpy(mesh.GetPoints().GetData()), triangles).transformed(grid.index_to_world)


def sponge(grid, seed=0, blur=1.5):
    """Return random values that are positive in several pieces, with tunnels and cavities."""
    from scipy import ndimage

    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=np.array(grid.shape) - 2), blur)
    return np.pad(noise / noise.std() + 0.4, 1, constant_values=-1)


@cache
def ellipsoid_fit(figure="slab"):
    from mreps.fitting.mask import fit_mask

    return fit_mask(ellipsoid(), figure=figure)


def load_vtp(path):
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()
