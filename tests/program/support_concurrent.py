"""Runs a module's tests side by side, for those that mostly wait."""

import multiprocessing
import unittest
from concurrent.futures import ProcessPoolExecutor

WORKERS = 4


def run_alone(name):
    """Gives the tracebacks, and the reasons to skip."""
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromName(name).run(result)
    return ([text for _, text in result.errors + result.failures],
            [reason for _, reason in result.skipped])


class ConcurrentSuite(unittest.TestSuite):
    """In processes, as tests change the environment."""

    def run(self, result, debug=False):
        with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("fork")) as pool:
            outcomes = list(pool.map(run_alone, [test.id() for test in self]))
        for test, (tracebacks, reasons) in zip(self, outcomes):
            result.startTest(test)
            if tracebacks:
                failure = AssertionError("".join(tracebacks))
                result.addFailure(test, (AssertionError, failure, None))
            elif reasons:
                result.addSkip(test, reasons[0])
            else:
                result.addSuccess(test)
            result.stopTest(test)
        return result


def concurrently(loader, classes, pattern):
    """To be a module's `load_tests`."""
    return ConcurrentSuite(test for each in classes for test in each)
