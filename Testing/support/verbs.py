"""Builders for the tests of the verbs and the command line."""

from support import clinic

from mreps.cli import main


def touch(folder, *names):
    paths = [folder / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def linked(folder, files):
    """Return a new folder of hard links, from {name: file} or from files that keep their names."""
    folder.mkdir(parents=True)
    for name, file in (files if isinstance(files, dict) else {file.name: file for file in files}).items():
        (folder / name).hardlink_to(file)
    return folder


def blobs(folder, count):
    """Write label maps case0, case1... of ellipsoids of rising size; return the folder."""
    for number in range(count):
        clinic.save(
            folder / f"case{number}.nii.gz", clinic.ellipsoid(radii=clinic.RADII * (0.7 + 0.05 * number))
        )
    return folder


def stamps(folder):
    """Return when each file under a folder was written."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def run(capsys, *words):
    """Run the command line in this process; return its exit code, output and error output."""
    try:
        code = main([str(word) for word in words])
    except SystemExit as stop:
        code = stop.code
    return code, *capsys.readouterr()
