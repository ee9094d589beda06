"""DICOM image series and RT Structure Sets."""
