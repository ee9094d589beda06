"""What the training panel puts in the views: one fit on its image, or one shape. None of it is saved."""

import slicer

from mreps import Fit
from mreps.imaging.volume import Scan, Volume
from mreps.io.standards import style_of
from mreps.medial.mrep import MRep
from mreps.shape.differences import Difference
from mreps_slicer.scene import models, nodes, segments, views, volumes
from mreps_slicer.scene.nodes import Node

_ROLE = "training view"


class Display:
    def __init__(self) -> None:
        self.surface: Node = None
        self._skeleton: list[Node] = []
        self._shape_of: str | None = None  # the organ whose shapes are being walked through
        self._atoms = True

    def clear(self) -> None:
        nodes.remove(*nodes.with_role(_ROLE))
        self.surface, self._skeleton, self._shape_of = None, [], None

    def show_fit(self, case: str, organ: str, fit: Fit, scan: Scan, label: Volume) -> None:
        with slicer.util.RenderBlocker():
            self._begin(organ, fit.model)
            image = volumes.add_scan(scan, f"{case} (part)")[0]
            image.SetAttribute(nodes.ROLE, _ROLE)
            for node in image, image.GetDisplayNode():
                node.SetSaveWithScene(False)
            drawn = nodes.add_node("Segmentation", "Label", _ROLE, scratch=True)
            drawn.GetDisplayNode().SetOpacity2DFill(0.3)
            drawn.GetDisplayNode().SetVisibility2DOutline(False)
            segments.write_mask(drawn, segments.add_segment(drawn, organ, [organ]), label, label.grid)
            models.set_surface(self.surface, fit.model.surface, distance=abs(fit.distances))
            top = round(float(label.grid.spacing.mean()), 1)
            models.colour_by(self.surface, models.Scale("distance", "Gap (mm)", top), legend=True)
            views.show_image(image)
            views.frame(fit.model.surface.vertices)

    def show_shape(self, organ: str, model: MRep) -> None:
        if organ != self._shape_of or not nodes.in_scene(self.surface):
            self._begin(organ, model)
            self._shape_of = organ
            models.set_surface(self.surface, model.surface)
            views.frame(model.surface.vertices)
        models.set_surface(self.surface, model.surface)
        models.set_skeleton(self._skeleton, model)

    def show_difference(self, organ: str, found: Difference, name: str) -> None:
        """Show one map on the mean shape, coloured only where it is significant."""
        with slicer.util.RenderBlocker():
            self._begin(organ, None)
            models.set_surface(self.surface, found.surface, **found.arrays())
            top = float(f"{found.maps[name].top_mm:.2g}")
            scale = models.Scale(f"{name}_significant_mm", f"{name.capitalize()} (mm)", top, signed=True)
            models.colour_by(self.surface, scale, legend=True)
            views.frame(found.surface.vertices)

    def show_atoms(self, atoms: bool) -> None:
        self._atoms = atoms
        if nodes.in_scene(self.surface):
            self.surface.GetDisplayNode().SetOpacity(0.45 if atoms and self._skeleton else 1.0)
            for node in self._skeleton:
                node.SetDisplayVisibility(atoms)

    def _begin(self, organ: str, model: MRep | None) -> None:
        """Clear the views, also of other days' segmentations, which would lie in the same place."""
        self.clear()
        for node in (
            *slicer.util.getNodesByClass("vtkMRMLSegmentationNode"),
            *nodes.with_role(nodes.BOUNDARY),
        ):
            models.set_visible(node, False)
        self.surface = models.add_model(style_of(organ).title, _ROLE, style_of(organ).colour, scratch=True)
        self._skeleton = models.add_skeleton(model, organ, _ROLE, scratch=True) if model else []
        self.show_atoms(self._atoms)
