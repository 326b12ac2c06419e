"""Starts the observer on the stand-in GPU, ends the job after its steps, and reports how it ended."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from typing import Any, NoReturn

from ..building import CannotBuild
from ..observer import AwaitMail, MeetPeer, NoProgress, Observer
from ..spool import Spool
from ..torch_pools import release_of
from . import weights
from .ranks import job

STOP_AFTER = int(os.environ.get("MAPSIM_STOP_AFTER", "0"))
# A job that has taken no step and reached no new peak is stopped after this many seconds of operators. One with an
# optimiser may be accumulating gradients.
PATIENCE, PATIENCE_WITH_OPTIMISER = 15, 300
MOST_LEAD = (
    10  # An optimiser that steps rarely holds the job up only until another has taken this many times its steps.
)


def leave(status: int) -> NoReturn:
    """At once: the job's own last acts would only save garbage."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(status)


def refuse(why: str) -> NoReturn:
    Spool().append({"report": {"ending": "crashed", "refusal": why}, "is_last": True})
    leave(2)


class DryObserver(Observer):
    def __init__(self, torch: Any) -> None:
        super().__init__(torch)
        self.hook.mail_folder = os.fsencode(job.folder)
        self.hook.meet_peer = MeetPeer(job.meet_peer)
        self.hook.await_mail = AwaitMail(job.await_mail)
        self.hook.no_progress = NoProgress(self.on_no_progress)

    def cannot_follow_allocator(self) -> None:
        refuse(
            "a dry run needs PyTorch's native allocator; leave out the setting `backend`, and then replay the trace "
            "with --allocator cuda-async"
        )

    def on_step(self, optimizer: Any, *_: Any) -> None:
        super().on_step(optimizer)
        least = min(self.steps.by_optimiser.values())
        if STOP_AFTER and (least >= STOP_AFTER or self.steps.ended >= MOST_LEAD * STOP_AFTER):
            self.stop("stopped")

    def on_no_progress(self, seconds: int) -> None:
        if not STOP_AFTER or seconds not in (PATIENCE, PATIENCE_WITH_OPTIMISER):
            return
        optimizer = self.torch.optim.Optimizer
        if seconds > PATIENCE or not any(issubclass(type(thing), optimizer) for thing in gc.get_objects()):
            self.stop("stalled")

    def stop(self, ending: str) -> NoReturn:
        self.report(ending)
        leave(0)

    def report(self, ending: str, error: str = "") -> None:
        self.library.mapsim_finish()
        report = {"ending": ending, "error": error, "steps": self.steps.ended, **job.leave()}
        super().finish({"report": report, "rank": job.rank if job.ranks else -1})

    def finish(self, more: dict[str, Any] | None = None) -> None:
        if os.getpid() != self.process:
            return
        error = getattr(sys, "last_value", None)
        if error is None:
            return self.report("finished")
        return self.report("crashed", ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]]))


def attach(_name: str, torch: Any) -> None:
    cuda = getattr(torch.version, "cuda", None)
    if cuda is None:
        refuse(
            f"PyTorch {torch.__version__} was built without CUDA, and a dry run needs the CUDA build, though no GPU; "
            "install that with: pip install --force-reinstall torch"
        )
    if (release_of(torch) or []) < [2, 6] or cuda.partition(".")[0] not in ("12", "13"):
        refuse(f"a dry run needs PyTorch 2.6 or later for CUDA 12 or 13, and this is {torch.__version__} for {cuda}")
    try:
        observer = DryObserver(torch)
        observer.start()
        weights.spare_checkpoints(torch, observer.library)
    except CannotBuild as error:
        refuse(str(error))
    except Exception as error:
        refuse(f"mapsim cannot observe PyTorch {torch.__version__}: {error!r}; please report this")
