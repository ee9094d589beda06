import numpy as np
import pytest
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.io.files import RAS_TO_LPS
from mreps.io.labels.masks import read_masks
from mreps.io.meshes import read_surface, write_surface

SURFACE = clinic.ellipsoid_surface()


@pytest.mark.parametrize("ending", ["stl", "ply", "vtp"])
@pytest.mark.parametrize("space", ["LPS", "RAS"])
@pytest.mark.parametrize("binary", [False, True])
def test_a_closed_surface_gives_its_mask_in_lps(tmp_path, ending, space, binary):
    stored = SURFACE.transformed(RAS_TO_LPS) if space == "RAS" else SURFACE
    path = clinic.save_surface(tmp_path / f"a.{ending}", stored, space, binary)
    assert np.allclose(read_surface(path).vertices.mean(axis=0), SURFACE.vertices.mean(axis=0), atol=1e-3)
    if binary and space == "RAS":
        assert clinic.dice_with_ellipsoid(read_masks(path, [Organ("a", 3)])["a"]) > 0.995


def test_a_surface_turned_inside_out_is_turned_back(tmp_path):
    write_surface(tmp_path / "a.vtp", Surface(SURFACE.vertices, SURFACE.triangles[:, ::-1]))
    assert read_surface(tmp_path / "a.vtp").volume_mm3 == pytest.approx(SURFACE.volume_mm3)


def test_an_open_surface_is_refused(tmp_path):
    write_surface(tmp_path / "a.vtp", Surface(SURFACE.vertices, SURFACE.triangles[1:]))
    with pytest.raises(InputError, match="3 edges border a hole"):
        read_surface(tmp_path / "a.vtp")


def test_a_ply_of_quadrilaterals_and_colours_is_read(tmp_path):
    header = ["ply", "format ascii 1.0", "element vertex 8", *(f"property float32 {name}" for name in "xyzs")]
    header += ["element face 6", "property list uchar int vertex_index", "property uchar red", "end_header"]
    corners = [f"{x} {y} {z} 0.5" for x in (0, 2) for y in (0, 3) for z in (0, 4)]
    faces = [f"4 {' '.join(face)} 255" for face in ("0132", "4675", "0451", "2376", "0264", "1573")]
    (tmp_path / "a.ply").write_bytes("\r\n".join(header + corners + faces).encode())
    assert read_surface(tmp_path / "a.ply").volume_mm3 == pytest.approx(24)


def test_a_mesh_of_several_pieces_with_cavities_comes_back_whole(tmp_path):
    grid = clinic.grid_round(spacing=(2, 2, 2))
    values = clinic.sponge(grid)
    surface = clinic.marching_cubes(values, grid)
    write_surface(tmp_path / "a.vtp", surface)
    back = read_surface(tmp_path / "a.vtp")
    assert np.array_equal(back.fill(grid).array, surface.fill(grid).array)
    assert (
        back.volume_mm3
        == pytest.approx(surface.volume_mm3)
        == pytest.approx(8 * (values > 0).sum(), rel=0.05)
    )
