"""What the two panels share: the form, progress and Cancel, the status line, keys and the life cycle."""

from collections.abc import Callable
from html import escape
from typing import Any

import qt
import slicer

from mreps.base.errors import Cancelled, InputError, Occupied
from mreps_slicer.logic import Logic
from mreps_slicer.widgets.fields import Settings
from mreps_slicer.worker.tasks import Task

BUSY = "Wait for the work in hand, or cancel it."
_CONTROLS = {  # the engine's remedies name the command line's options
    "--other-patient": '"Allow another patient\'s prior" under Advanced',
    "choose --keep-labels": 'tick "Learn labels that look wrong" under Advanced',
    "pass --reviewed": 'tick "Results of mreps among the labels have been reviewed" under Advanced',
    ", or pass --overwrite": "",
    "--out": "folder",
    "--dose FILE": "RTDOSE",
    "--structures FILE": "RTSTRUCT",
    "--fractions N": "Fractions",
    "--role ": "Roles, ",
    "--prior,": "the prior,",
    "--series NUMBER": "a folder that holds it alone",
    "--organ ": "Organs: ",
    "--align ": "Alignment: ",
    "--modality ": "Modality: ",
}


def in_panel_words(text: str) -> str:
    for option, control in _CONTROLS.items():
        text = text.replace(option, control)
    return text


def _ignore(value: object) -> None:
    pass


class Panel[L: Logic]:
    """A form and its sections. The form has `progressFrame`, `progressBar`, `cancelButton`, `statusLabel`."""

    def __init__(self, module_widget: Any, form_file: str, logic: L) -> None:
        self.form = slicer.util.loadUI(module_widget.resourcePath(form_file))
        module_widget.layout.addWidget(self.form)
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.form.setMRMLScene(slicer.mrmlScene)
        self.logic = logic
        self.settings = Settings(logic.getParameterNode, self.refresh_soon)
        self.sections: list[Section[L, Any]] = []
        self.entered = self._refreshing = False
        self._tips: dict[str, str] = {}
        self._then: dict[Task[Any], Callable[[Any], object]] = {}
        self._insist: dict[Task[Any], Callable[[], None]] = {}
        self._ensured: dict[str, tuple[object, Task[Any] | None]] = {}
        self._shortcuts: list[Any] = []
        self._soon = qt.QTimer()  # the scene's events come in bursts, and in the midst of its changes
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self.refresh)
        self._scene = scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, self._on_new_scene),
            scene.AddObserver(scene.StartImportEvent, self._on_new_scene),
            scene.AddObserver(scene.EndBatchProcessEvent, lambda *_: self.refresh_soon()),
            scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self.refresh_soon()),
        ]
        logic.runner.progressed, logic.runner.ended = self._show_progress, self._on_ended
        self.ui.cancelButton.connect("clicked()", logic.runner.cancel)
        self._show_progress()
        self.say("")

    def enter(self) -> None:
        self.entered = True
        self.refresh()
        try:
            self.logic.runner.process.start()
        except InputError as error:
            self.say(str(error), bad=True)

    def exit(self) -> None:
        self.entered = False

    def cleanup(self) -> None:
        self.exit()
        self.settings.stale = True  # Reload only hides the form, whose selectors still follow the scene
        self._soon.stop()
        for tag in self._observers:
            self._scene.RemoveObserver(tag)
        for shortcut in self._shortcuts:
            shortcut.setEnabled(False)
        self.logic.close()

    @property
    def busy(self) -> str | None:
        """Why long work cannot start now, if it cannot."""
        return BUSY if self.logic.runner.shown else None

    def update(self) -> None:
        """Bring up to date whatever the sections depend on."""

    def refresh(self) -> None:
        if self._refreshing:  # one of the steps below has changed something
            self.refresh_soon()
        elif self.entered and not slicer.mrmlScene.IsBatchProcessing():
            self._refreshing = True
            try:
                if self.settings.stale:
                    self.settings.restore()
                self.update()
                for section in self.sections:
                    section.refresh()
            finally:
                self._refreshing = False

    def refresh_soon(self) -> None:
        self._soon.start(0)

    def run(self, task: Task[Any], then: Callable[[Any], object] = _ignore) -> None:
        """Pass the task's value to `then`, if it succeeds."""
        if not task.done:
            self._then[task] = then
            if task.title:
                self.say("")
        elif task.error is None:
            then(task.value)
        self.refresh()

    def write(self, start: Callable[[bool], Task[Any]], then: Callable[[Any], object] = _ignore) -> None:
        """Run a task that takes `overwrite`. If it would lose something, ask, and then run it with that."""
        self._insist[task := start(False)] = lambda: self.run(start(True), then)
        self.run(task, then)

    def ensure(
        self, name: str, key: object, start: Callable[[], Task[Any]], then: Callable[[Any], object] = _ignore
    ) -> None:
        """Run a background task once for each new key, and again if it was cancelled."""
        last_key, last = self._ensured.get(name, (None, None))
        if last is None or key != last_key or isinstance(last.error, Cancelled):
            self._ensured[name] = key, (task := start())
            self.run(task, lambda value: self._ensured[name][1] is task and then(value))

    def drop(self, name: str) -> None:
        """Forget a task of `ensure`; its value, if still to come, is ignored."""
        self._ensured[name] = None, None

    def allow(self, button: Any, unless: str | None) -> None:
        """Enable a button, or disable it with the reason as its tooltip."""
        tip = self._tips.setdefault(button.objectName, button.toolTip)
        button.enabled = not unless
        button.toolTip = f"<p>{escape(unless)}</p>" if unless else tip

    def say(self, text: str, *, bad: bool = False) -> None:
        self.ui.statusLabel.text, self.complaining = in_panel_words(text), bad
        self.ui.statusLabel.styleSheet = "color: #d2402a" if bad else ""
        self.ui.statusLabel.visible = bool(text)

    def key(self, keys: str, action: Callable[[], object]) -> None:
        """Add a shortcut, which acts wherever the focus is, for as long as this panel is showing."""
        shortcut = qt.QShortcut(self.form)
        shortcut.setKey(qt.QKeySequence(keys))
        shortcut.setContext(qt.Qt.ApplicationShortcut)
        shortcut.connect("activated()", action)
        self._shortcuts.append(shortcut)

    def press(self, button: Any, action: Callable[[], object], *keys: str) -> None:
        """Connect a button, and the keys that press it."""
        button.connect("clicked()", action)
        for key in keys:
            self.key(key, lambda: button.click())  # a disabled button ignores this

    def _on_new_scene(self, *_: Any) -> None:
        self.settings.stale = True
        self.say("")

    def _ask(self, cause: str, insist: Callable[[], None]) -> None:
        if slicer.util.confirmOkCancelDisplay(f"<p>{escape(cause)} Replace it?</p>"):
            insist()
        else:
            self.say(f"Nothing was written. {cause}")

    def _show_progress(self) -> None:
        task = self.logic.runner.shown
        self.ui.progressFrame.visible = task is not None
        if task is not None:
            self.ui.progressBar.value = round(100 * task.fraction)
            self.ui.progressBar.format = task.message.replace("%", " percent")

    def _on_ended(self, task: Task[Any]) -> None:
        then, remark, self.logic.remark = self._then.pop(task, None), self.logic.remark, ""
        insist = self._insist.pop(task, None)
        self._show_progress()
        if insist and isinstance(task.error, Occupied):
            cause = task.error.args[0]
            qt.QTimer.singleShot(0, lambda: self._ask(cause, insist))  # not within the worker's signal
        elif isinstance(task.error, Cancelled):
            if task.title:
                self.say("Cancelled.")
        elif isinstance(task.error, InputError):
            self.say(str(task.error), bad=True)
        elif task.error is not None:
            self.say("Something went wrong inside mreps. The details are in View > Error Log.", bad=True)
        elif remark:
            self.say(remark)
        self.refresh()
        if then is not None and task.error is None:
            then(task.value)
            self.refresh()


class Section[L: Logic, S]:
    """A part of a form. All that it knows of the other parts is the state that they share."""

    def __init__(self, panel: Panel[L], state: S) -> None:
        self.panel, self.ui, self.logic, self.state = panel, panel.ui, panel.logic, state
        self.set_up()

    def set_up(self) -> None:
        """Connect the widgets."""

    def refresh(self) -> None:
        """Bring the widgets up to date. This is called often, and starts no work unless a choice changed."""
