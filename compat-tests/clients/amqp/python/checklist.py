from functools import partial


class Checklist(list):
    """Collects checks. Each is named after its function."""

    def check(self, area):
        def add(function):
            self.append((area, function.__name__.replace("_", " "), function))
            return function

        return add

    def run_by(self, runner):
        """`runner` takes a check's function, and calls it with whatever it needs."""
        return [(area, name, partial(runner, function)) for area, name, function in self]


def expect_failure(error_type, action):
    try:
        action()
    except error_type as error:
        return error
    raise AssertionError(f"expected {error_type.__name__}, but the call succeeded")
