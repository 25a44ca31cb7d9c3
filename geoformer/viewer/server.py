"""The JSON API. A request names a layer by its number, and never a path."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, NonNegativeInt
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from data_pipelines.errors import InputError
from geoformer.runtime.configs import checked
from geoformer.viewer.layers import Layer, View, encoded
from geoformer.viewer.pages import coast_paths, render_page

MOST_REQUEST_BYTES = 1 << 20
_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors http://127.0.0.1:* http://localhost:*",  # a notebook
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Picture:
    west: FiniteFloat
    south: FiniteFloat
    east: FiniteFloat
    north: FiniteFloat
    side: Annotated[int, Field(ge=1, le=1024)] = 192


@dataclass(frozen=True)
class Frame:
    channel: NonNegativeInt = 0
    start: NonNegativeInt = 0
    step: NonNegativeInt = 0


@dataclass(frozen=True)
class Spot:
    lon: FiniteFloat
    lat: FiniteFloat
    channel: NonNegativeInt = 0
    start: NonNegativeInt = 0


@dataclass(frozen=True)
class Review:
    accepted: list[int] = field(default_factory=list)
    rejected: list[int] = field(default_factory=list)


def make_app(layers: Sequence[Layer]) -> Starlette:
    @lru_cache(maxsize=2048)
    def tile(layer: Layer, zoom: int, x: int, y: int) -> bytes:
        return encoded(layer.draw(View.tile(zoom, x, y)), is_exact=layer.kind == "map")

    def picture(layer: Layer, asked: Picture) -> bytes:
        return encoded(layer.draw(View.over((asked.west, asked.south, asked.east, asked.north), asked.side)))

    def search(layer: Any, given: dict[str, Any]) -> Any:
        from geoformer.viewer.indexes import Question

        return layer.search(_as(Question, given))

    def route(
        address: str,
        kinds: str,
        answer: Callable[[Any, Any], Any],
        method: str = "GET",
        media: str = "application/json",
    ) -> Route:
        return Route(
            f"/api/layers/{{layer:int}}/{address}", _endpoint(layers, kinds.split(), answer, media), methods=[method]
        )

    drawn, page = "imagery index map", render_page()
    routes = [
        Route("/", lambda request: HTMLResponse(page)),
        Route("/api/layers", lambda request: JSONResponse([layer.describe() for layer in layers])),
        Route("/api/coastlines", lambda request: JSONResponse(coast_paths())),
        route(
            "tiles/{zoom:int}/{x:int}/{y:int}",
            drawn,
            lambda layer, given: tile(layer, given["zoom"], given["x"], given["y"]),
            media="image/webp",
        ),
        route("picture", drawn, lambda layer, given: picture(layer, _as(Picture, given)), media="image/webp"),
        route("shapes", "features roads index", lambda layer, given: layer.shapes),
        route("field", "weather", lambda layer, given: layer.field(**vars(_as(Frame, given)))),
        route("series", "weather", lambda layer, given: layer.series(**vars(_as(Spot, given)))),
        route("search", "index", search, "POST"),
        route("review", "roads", lambda layer, given: {"saved": layer.save(**vars(_as(Review, given))).name}, "POST"),
    ]
    handlers: Any = dict.fromkeys((HTTPException, InputError, OSError), _failure)
    return Starlette(
        routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guard)], exception_handlers=handlers
    )


def _as[Fields](kind: type[Fields], given: object) -> Fields:
    return checked(kind, given, "the request")


def _endpoint(
    layers: Sequence[Layer], kinds: Sequence[str], answer: Callable[[Any, Any], Any], media: str
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        given: Any = dict(request.query_params) | request.path_params
        if (number := given.pop("layer")) >= len(layers) or layers[number].kind not in kinds:
            raise HTTPException(404, "there is no such layer, or it is of another kind")
        if request.method == "POST":
            try:
                given = await request.json()
            except ValueError, RecursionError:
                raise InputError("the request is not JSON") from None
        result = await run_in_threadpool(answer, layers[number], given)
        return Response(result, media_type=media) if isinstance(result, bytes) else JSONResponse(result)

    return endpoint


async def _guard(request: Request, go_on: RequestResponseEndpoint) -> Response:
    """Any site that the user visits can send requests to this port, or point its own name at it."""
    headers, host = request.headers, request.headers.get("host", "")
    is_foreign = headers.get("origin", f"http://{host}") != f"http://{host}" or (
        request.url.path != "/" and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    )
    if host.partition(":")[0] not in _HOSTS or is_foreign:
        return _error(403, "only this machine's own page may ask")
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_REQUEST_BYTES:
        return _error(413, f"a request must state its length, of at most {MOST_REQUEST_BYTES:,} bytes")
    if request.method == "POST" and not headers.get("content-type", "").startswith("application/json"):
        return _error(415, "send application/json")
    response = await go_on(request)
    response.headers.update(_HEADERS)
    return response


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _error(error.status_code, error.detail)
    return _error(400 if isinstance(error, InputError) else 500, str(error))


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
