"""A job for calling a stage's parts directly."""

from contextlib import ExitStack

from mvlib.commands.job import Job
from mvlib.settings.base import JobSettings


def job_on(engine, out, **settings):
    return Job(JobSettings(out=str(out), **settings), ExitStack(), lambda: None, engine)
