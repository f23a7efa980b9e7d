"""What goes wrong on the way to the Hub, in one line that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import constants, errors
from huggingface_hub.utils import httpx

from modeling_wordgraph.errors import InputError


@contextmanager
def hub_failures(not_found: str = "the Hub has no such repository, or none that your token may see") -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise InputError(
            "the repository is gated; ask for access on its page, and log in with `hf auth login`"
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(not_found) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        advice = "; log in with `hf auth login`, with a token that may do this" if status in (401, 403) else ""
        raise InputError(f"the Hub answered {status}: {error.server_message or 'no reason given'}{advice}") from None
    except (
        httpx.TransportError,
        errors.OfflineModeIsEnabled,
        errors.RevisionResolutionError,
        errors.LocalEntryNotFoundError,
    ):
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "check the connection"
        raise InputError(f"cannot reach the Hub at {constants.ENDPOINT}: {cause}") from None
    except ValueError as error:  # how the client reports a bad repository name, and a card that the Hub rejects
        raise InputError(" ".join(str(error).split())) from None
