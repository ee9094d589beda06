"""From a frame's stored values to its modality's units (PS3.3, C.11.1). Windows are for display alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.io.dicom.headers import holder, items, number, numbers, text
from mreps.io.dicom.pixels import Encoding

_MEASURED = ("CT", "PT", "NM", "RTDOSE")  # their values have units, however they are meant to be shown


@dataclass(frozen=True, eq=False)
class ValueTransform:
    """`slope * stored + intercept`, or `table[stored - first]`."""

    slope: float = 1.0
    intercept: float = 0.0
    table: Array | None = None
    first: int = 0
    mirror: int | None = None  # stored values are first taken from this, where the lowest means white
    padding: tuple[int, int] | None = None  # the least and greatest stored value of what is not the picture

    def __call__(self, stored: Array) -> Array:
        """Return int16 where that is exact, and else float32."""
        low, high = float(stored.min()), float(stored.max())
        if self.padding and self.mirror is None and max(low, 0) < self.padding[0] <= high <= self.padding[1]:
            stored = np.where(stored < self.padding[0], stored, stored.min())  # it would pass for metal
            high = float(stored.max())
        if self.mirror is not None:
            stored, low, high = self.mirror - stored.astype(np.int64), self.mirror - high, self.mirror - low
        if self.table is not None:
            return ValueTransform()(self.table.take(stored.astype(np.int64) - self.first, mode="clip"))
        whole = stored.dtype.kind in "iu" and self.slope == 1 and self.intercept.is_integer()
        if whole and max(abs(low + self.intercept), abs(high + self.intercept), abs(self.intercept)) < 2**15:
            return np.add(stored, np.int16(self.intercept), dtype=np.int16, casting="unsafe")
        return stored.astype(np.float32) * np.float32(self.slope) + np.float32(self.intercept)


def transform_of(header: Any, frame: int | None, encoding: Encoding) -> ValueTransform:
    """Take the modality's table or rescale; failing both, the real-world mapping. Never two of them."""
    modality, own = text(header, "Modality"), holder(header, frame, "PixelValueTransformationSequence")
    slope, intercept = number(own, "RescaleSlope", 1) or 1.0, number(own, "RescaleIntercept", 0)
    table, first = None, 0
    if items(own, "ModalityLUTSequence"):
        table, first = _modality_table(own)
    elif modality == "RTDOSE":
        slope, intercept = number(header, "DoseGridScaling", slope), 0.0
    elif (slope, intercept) == (1, 0) and modality != "CT":
        mapping = holder(header, frame, "RealWorldValueMappingSequence")
        mapping = next(iter(items(mapping, "RealWorldValueMappingSequence")), mapping)
        slope = number(mapping, "RealWorldValueSlope", 1) or 1.0
        intercept = number(mapping, "RealWorldValueIntercept", 0)
        if (listed := numbers(mapping, "RealWorldValueLUTData")).size:
            table, first = listed, int(mapping.RealWorldValueFirstValueMapped)
    if not np.isfinite([slope, intercept]).all():
        raise ValueError("its rescale is not numbers")
    mirror = None
    if text(header, "PhotometricInterpretation") == "MONOCHROME1" and modality not in _MEASURED:
        mirror = -1 if encoding.signed else 2**encoding.bits_stored - 1
    ends = (text(header, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    padding = [int(end) for end in ends if end.lstrip("-").isdecimal()]
    return ValueTransform(
        slope, intercept, table, first, mirror, (min(padding), max(padding)) if padding else None
    )


def _modality_table(dataset: Any) -> tuple[Array, int]:
    from pydicom.pixels.processing import apply_modality_lut

    count, first, _ = dataset.ModalityLUTSequence[0].LUTDescriptor
    return apply_modality_lut(first + np.arange(count or 2**16), dataset), int(first)
