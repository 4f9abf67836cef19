"""`turnclock view`."""

import os
import threading
from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.pipeline.discover import stamp_of
from turnclock.analyzer.settings.config import load_config
from turnclock.cli import options
from turnclock.cli.query import described, query_for, sessions_in
from turnclock.cli.streams import emit, say, wait_for_stop
from turnclock.cli.targets import Targets, existing_usual_folders


@options.with_shared_options
def command(
    shared: options.Shared,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Logs or folders of logs. [default: the agents' usual folders]",
        ),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    port: options.Port = 0,
    include_copied: options.IncludeCopied = False,
) -> None:
    """Browse a whole history in a browser, as it grows."""
    import webbrowser

    from turnclock.analyzer.output.views.browsing import Browsing
    from turnclock.live.servers.loopback import listen, served, url_of
    from turnclock.live.servers.viewer import Viewer

    targets = Targets.typed(paths or ())
    targets.announce_usual_folders()
    for path in (os.path.expanduser(path) for path in targets.paths):
        if not os.path.isfile(path) and not os.path.isdir(path):
            raise TurnclockError(f"{path}: view needs a file or a folder that it can read again")
    query = query_for(
        shared,
        load_config(shared.config),
        targets.ids,
        with_changes=True,
        with_running=True,
        include_copied=include_copied,
    )

    def places() -> list[str]:
        """An agent's folder may appear while the page is open."""
        return targets.paths or existing_usual_folders()

    def read() -> Browsing:
        try:
            selection = sessions_in(targets.paths, query)
        except TurnclockError:
            if shared.redact:  # The message names paths.
                raise TurnclockError("no session could be read") from None
            raise
        sessions = selection.report["sessions"]
        place = targets.line_in(sessions) if len(sessions) == 1 else None
        return Browsing(Redactor().selection(selection) if shared.redact else selection, place)

    viewer = Viewer(read, lambda: stamp_of(places()), described(query.filters, shared.redact))
    listening = listen(port)
    url = f"{url_of(listening)}/?token={viewer.token}"

    def announce() -> None:
        emit([f"{url}\n".encode()])
        say("Press Ctrl-C to stop.")
        threading.Thread(target=viewer.look_again, daemon=True).start()
        if not no_open:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with served(viewer.app(), listening):
        wait_for_stop(announce)
