"""The m-reps that a case's folder, a file or a value holds."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.io.files import read_json, visible_files
from mreps.io.names import case_name, kind_of
from mreps.io.stored.drafts import KEPT
from mreps.io.stored.mrep_file import read_mrep
from mreps.medial.mrep import MRep
from mreps.shape.studies import groups_note
from mreps.workflows.batch import log
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.organs import OrganNames, known_name, named_organs


def models_of(source: Any) -> dict[str, MRep]:
    """Return {organ: m-rep} of a case's folder, a `.mrep.json`, a result, or {organ: fit or m-rep}."""
    source = anchored(getattr(source, "organs", source))
    if isinstance(source, MRep):
        return {"organ": source}
    if isinstance(source, Mapping):
        return {name: part if isinstance(part, MRep) else part.model for name, part in source.items()}
    if not (files := mrep_files(source)):
        raise InputError(
            f"{source} holds no m-rep. Give a case's folder from fit or segment, or a .mrep.json."
        )
    models = {file: read_mrep(file) for file in files}
    return {str(read_json(file).get("organ") or case_name(file)): model for file, model in models.items()}


def mrep_files(path: Path) -> list[Path]:
    files = (
        [file for file in visible_files(path) if not file.name.startswith(KEPT)] if path.is_dir() else [path]
    )
    return [file for file in files if kind_of(file) == "mrep"]


def warn_of_groups(organ: str, models: Iterable[MRep]) -> None:
    if note := groups_note(list(models), organ):
        log.warning("%s", note)


def chosen_names(names: OrganNames, present: Iterable[str], holder: str) -> list[str]:
    """Return the spellings of the organs asked for, or all that are present."""
    known = list(present)
    return [known_name(organ.name, known, holder) for organ in named_organs(names)] or known
