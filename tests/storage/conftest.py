import os
import pickle
import signal
import traceback
import warnings

import pytest


class Child:
    """Runs a function in a forked process."""

    def __init__(self, work):
        reader, writer = os.pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # forking beside threads is what some tests are about
            self.pid = os.fork()
        if not self.pid:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(50)  # a deadlock fails the test
                try:
                    outcome = work(), None
                except BaseException:
                    outcome = None, traceback.format_exc()
                with os.fdopen(writer, "wb") as pipe:
                    pickle.dump(outcome, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        self._reader = reader

    def result(self):
        """What the function returned, or the signal that ended the process."""
        with os.fdopen(self._reader, "rb") as pipe:
            sent = pipe.read()
        status = os.waitpid(self.pid, 0)[1]
        if os.WIFSIGNALED(status):
            return signal.Signals(os.WTERMSIG(status))
        value, failure = pickle.loads(sent)
        assert failure is None, failure
        return value


@pytest.fixture(scope="session")
def child():
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    return Child
