"""A job for calling a stage's parts directly."""

from contextlib import ExitStack

from mvlib.settings.base import JobSettings
from mvlib.stages.job import Job


def job_on(engine, out, **settings):
    return Job(JobSettings(out=str(out), **settings), ExitStack(), lambda: None, engine)
