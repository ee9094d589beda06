"""A plan's whole structure set: what becomes of each ROI, and changing that."""

from functools import partial

from mreps.radiotherapy.structures import ROLES
from mreps_slicer.jobs.training import RoleRow
from mreps_slicer.widgets.fields import set_items
from mreps_slicer.widgets.panel import Section
from mreps_slicer.widgets.tables import Row, Table
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import FOLDERS, State

MOST_ROWS = 10


class PlanSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        ui, panel = self.ui, self.panel
        self.table = Table(ui.roleTable, ["Structure", "On each day"], self._pick, wide=1)
        self._rows: dict[str, RoleRow] = {}
        self._listed: tuple[str, str] | None = None  # the folders that those rows are of
        self._changes: dict[str, str] = {}
        set_items(ui.roleCombo, list(ROLES.values()))
        ui.roleCombo.connect("currentIndexChanged(int)", lambda: panel.refresh())
        ui.ruleEdit.connect("textChanged(QString)", lambda: panel.refresh())
        panel.press(ui.planButton, lambda: self._list({}))
        panel.press(ui.roleButton, self._change)

    @property
    def _folders(self) -> tuple[str, str] | None:
        ui = self.ui
        chosen = ui.sourceCombo.currentIndex == FOLDERS and ui.imagesPath.currentPath
        return (ui.imagesPath.currentPath, ui.labelsPath.currentPath) if chosen else None

    @property
    def _role(self) -> str:
        return list(ROLES)[self.ui.roleCombo.currentIndex]

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        if self._listed != self._folders or ui.organsEdit.text.strip():
            self._rows, self._listed = {}, None
        self.state.roles = _as_roles(self._changes) if self._rows else None
        self.table.fill(
            [Row(name, [name, row.fate], row.fate, row.role == "skip") for name, row in self._rows.items()]
        )
        self.table.fit_rows(MOST_ROWS)
        ui.planFrame.visible = bool(self._rows)
        ui.roleCombo.enabled = self.table.current is not None
        ui.ruleEdit.enabled = ui.roleCombo.enabled and self._role == "derived"
        unpicked = None if ui.roleCombo.enabled else "Pick a structure in the list first."
        no_rule = "Type the rule first." if ui.ruleEdit.enabled and not ui.ruleEdit.text.strip() else None
        panel.allow(ui.roleButton, panel.busy or unpicked or no_rule)
        unchosen = None if self._folders else "Choose the plan's folder under Images first."
        panel.allow(ui.planButton, panel.busy or unchosen)

    def _pick(self, name: str) -> None:
        row = self._rows[name]
        self.ui.roleCombo.currentIndex = [str(role) for role in ROLES].index(row.role)
        self.ui.ruleEdit.text = row.rule
        self.panel.refresh()

    def _change(self) -> None:
        how = self.ui.ruleEdit.text if self._role == "derived" else self._role
        self._list(self._changes | {self.table.current: how})

    def _list(self, changes: dict[str, str]) -> None:
        """A change counts only once the plan has been read with it, since a rule may be refused."""
        if folders := self._folders:
            task = self.logic.plan_roles(*folders, _as_roles(changes))
            self.panel.run(task, partial(self._show, folders, changes))

    def _show(self, folders: tuple[str, str], changes: dict[str, str], rows: tuple[RoleRow, ...]) -> None:
        self.ui.organsEdit.text = ""
        self._rows, self._listed, self._changes = {row.name: row for row in rows}, folders, changes


def _as_roles(changes: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}={how}" for name, how in changes.items())
