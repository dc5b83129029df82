"""The Stepscope tab. TensorBoard's own server answers for the site that `stepscope serve` would."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tensorboard.plugins import base_plugin
from werkzeug import Request, Response

from ._program import StepscopeError, call

CAPTURES = "/site/captures/"
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class StepscopePlugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = "stepscope"

    def __init__(self, context: Any) -> None:
        self._logdirs = _local_folders(context)
        self._places: dict[str, str] = {}

    def is_active(self) -> bool:
        # Looking for captures here would hold up every tab. The page says so if there are none.
        return bool(self._logdirs)

    def frontend_metadata(self) -> Any:
        return base_plugin.FrontendMetadata(es_module_path="/tab.js", tab_name="Stepscope", disable_reload=True)

    def get_plugin_apps(self) -> dict[str, Any]:
        return {
            "/tab.js": _application(self._script),
            "/site/index.html": _application(self._page),
            "/site/stepscope-site.json": _application(self._index),
            f"{CAPTURES}*": _application(self._capture),
        }

    def _script(self, _: Request) -> Response:
        return Response(Path(__file__).with_name("tab.js").read_bytes(), mimetype="text/javascript")

    def _page(self, _: Request) -> Response:
        return Response(call(["site-part", "page"])[0], mimetype="text/html")

    def _index(self, _: Request) -> Response:
        if not self._logdirs:
            raise StepscopeError("Stepscope reads local folders only. Copy the logs to this machine.")
        listing = json.loads(call(["site-part", "listing", "--", *self._logdirs])[0])
        self._places = listing["places"]
        return Response(json.dumps(listing["index"]), mimetype="application/json")

    def _capture(self, request: Request) -> Response:
        place = self._places.get(request.path.partition(CAPTURES)[2])
        # A link may have been put in its path since it was listed.
        if place is None or not os.path.isfile(place) or not _is_real(place):
            return Response("The site has no such capture.", status=404)
        return Response(_pieces(place), mimetype="application/octet-stream")


def _pieces(place: str) -> Iterator[bytes]:
    with open(place, "rb") as file:
        while piece := file.read(1 << 20):
            yield piece


def _is_real(place: str) -> bool:
    return os.path.normcase(os.path.realpath(place)) == os.path.normcase(place)


def _local_folders(context: Any) -> list[str]:
    given = [context.logdir] if context.logdir else getattr(context.flags, "logdir_spec", "").split(",")
    # A part of --logdir_spec may be NAME:PATH.
    paths = (path if context.logdir or os.path.isdir(path) else path.split(":", 1)[-1] for path in given)
    return [os.path.expanduser(path) for path in paths if path and "://" not in path and not path.startswith("//")]


def _application(answer: Callable[[Request], Response]) -> Any:
    def guarded(request: Request) -> Response:
        try:
            response = answer(request) if request.method in ("GET", "HEAD") else Response(status=405)
        except (StepscopeError, OSError) as error:
            response = Response(str(error), status=500)
        response.headers.update(HEADERS)
        return response

    return Request.application(guarded)
