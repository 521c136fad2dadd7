"""The routes."""

import asyncio
from collections.abc import Sequence
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from fitwright.core.errors import FitwrightError
from fitwright.core.version import __version__
from fitwright.serving import fields
from fitwright.serving.batching import Batcher, BusyError
from fitwright.serving.guard import Guard, busy
from fitwright.serving.options import ServeOptions
from fitwright.serving.service import Service, TooLongError

MOST_ERRORS_TOLD = 20
_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


def app_for(service: Service, token: str | None, options: ServeOptions) -> FastAPI:
    app = FastAPI(title=service.title, version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, most_bytes=int(1e6 * options.max_body))
    # FastAPI's own checking of arguments would take longer than a batched prediction.
    app.router.add_route("/predict", Predicting(service, options).respond, ["POST"])
    page = files(__package__).joinpath("page.html").read_text("utf-8")

    @app.get("/", include_in_schema=False)
    async def form() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    _describe_predict(app.openapi(), service, bool(token))
    return app


class Predicting:
    def __init__(self, service: Service, options: ServeOptions) -> None:
        self.service, self.most_rows = service, options.max_rows
        self.batcher, self.reading = Batcher(service.answer, options.max_queue), asyncio.Lock()
        row = fields.row_type(service.columns, service.missing)
        rows: Any = Annotated[list[row], Field(max_length=self.most_rows, fail_fast=True)]  # type: ignore[valid-type]
        self.one, self.many = TypeAdapter[Any](row), TypeAdapter[Any](rows)
        self.medium = next((c.name for c in service.columns if fields.is_file(c)), None)

    async def respond(self, request: Request) -> Response:
        try:
            if request.headers.get("content-type", "").startswith("multipart/"):
                found = await self._of_upload(request)
            elif (body := await request.body()).lstrip().startswith(b"["):
                found = await self._of_rows(self.many.validate_json(body))
            else:
                (found,) = await self.batcher([self.one.validate_json(body)])
        except ValidationError as error:
            errors = error.errors(include_url=False, include_input=False)[:MOST_ERRORS_TOLD]
            if errors[0]["type"] == "too_long" and not errors[0]["loc"]:
                raise self._too_long() from None
            raise HTTPException(422, list(map(_told, errors))) from None
        except TooLongError:
            raise self._too_long() from None
        except ClientDisconnect:
            return Response(status_code=400)
        except FitwrightError as error:
            raise HTTPException(
                422, [{"loc": ["body"], "msg": str(error), "type": "value_error"}]
            ) from None
        except BusyError:
            raise busy() from None
        return Response(to_json(found, inf_nan_mode="null"), media_type="application/json")

    def _too_long(self) -> HTTPException:
        return HTTPException(413, f"A request may have {self.most_rows:,} rows.")

    async def _of_rows(self, rows: Sequence[Any]) -> Sequence[Any]:
        return await self.batcher(rows) if rows else []

    async def _of_upload(self, request: Request) -> Sequence[Any]:
        """Images or recordings, with any other fields beside them; or else one table."""
        async with request.form(max_files=self.most_rows) as form:
            parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            contents = [await part.read() for part in parts]
        if not parts or (len(parts) > 1 and not self.medium):
            raise FitwrightError(
                f"Upload {'files' if self.medium else 'one table'} in the field 'file'."
            )
        if self.medium:
            rows = [{**form, self.medium: content} for content in contents]
            return await self._of_rows(self.many.validate_python(rows))
        async with self.reading:
            table = parts[0].filename or "", contents[0], self.most_rows
            return await asyncio.to_thread(self.service.of_table, *table)


def _told(error: Any) -> dict[str, Any]:
    """As FastAPI tells it, but without repeating the input."""
    return {"loc": ["body", *error["loc"]], "msg": error["msg"], "type": error["type"]}


def _describe_predict(document: dict[str, Any], service: Service, has_token: bool) -> None:
    def one_or_many(name: str) -> dict[str, Any]:
        one = {"$ref": f"#/components/schemas/{name}"}
        return {"application/json": {"schema": {"anyOf": [one, {"type": "array", "items": one}]}}}

    row, answer = (
        TypeAdapter(each).json_schema()
        for each in (fields.row_type(service.columns, ()), service.output)
    )
    if inner := answer.pop("$defs", None):
        answer["items"] = inner["Prediction"]
    file = {"type": "array", "items": {"type": "string", "format": "binary"}}
    upload = {"multipart/form-data": {"schema": {"type": "object", "properties": {"file": file}}}}
    failures = {"413": "Too large.", "422": "A field is missing or wrong.", "503": "Too busy."}
    document["components"] = {"schemas": {"Row": row, "Prediction": answer}}
    document["paths"]["/predict"] = {
        "post": {
            "summary": "Predict one row, a list of rows, or uploaded files",
            "requestBody": {"required": True, "content": one_or_many("Row") | upload},
            "responses": {
                "200": {"description": "In the rows' order.", "content": one_or_many("Prediction")}
            }
            | {status: {"description": text} for status, text in failures.items()},
        }
    }
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["paths"]["/predict"]["post"]["security"] = [{"token": []}]
