import re


def refused(pattern, attempt):
    """A check that `attempt` fails, for a reason that matches `pattern`."""

    def check():
        try:
            attempt()
        except Exception as error:
            if re.search(pattern, repr(error)):
                return
            raise
        raise AssertionError(f"expected a failure like {pattern}, but it succeeded")

    return check
