"""The application: its pages, behind the guard."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from earmark.errors import InputError
from earmark.review import owner_pages, rater_pages
from earmark.review.guards import Guard
from earmark.review.hearing import Hearing
from earmark.review.pages import refusal


def application(hearing: Hearing, guard: Guard) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)
    app.include_router(rater_pages.routes(hearing))
    app.include_router(owner_pages.routes(hearing))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return refusal(request, error.status_code, error.detail)

    @app.exception_handler(InputError)
    def mistaken(request: Request, error: InputError) -> Response:
        return refusal(request, 400, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, _: RequestValidationError) -> Response:
        return refusal(request, 400, "The site does not understand this request.")

    return app
