"""What the terminal shows: results, warnings, and errors in one line."""

import io
import logging
import os
import sys
from collections.abc import Callable

from robustmix.errors import InputError


def _is_not_about_torchvision(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith("torchvision")


def guarded(work: Callable[[], object]) -> int:
    """Run a command and return its exit status: 1 if it returns False."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    results, warnings = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    results.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings.setLevel(logging.WARNING if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger = logging.getLogger("robustmix")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [results, warnings], False
    # On import it warns that it "cannot save figures", which are not the report's.
    logging.getLogger("speechbrain.utils.train_logger").addFilter(_is_not_about_torchvision)
    try:
        return int(work() is False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"robustmix: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nrobustmix: stopped; the same command resumes", file=sys.stderr)
        return 130
    finally:
        logger.handlers, logger.propagate = [], True
