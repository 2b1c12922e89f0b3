"""Accepting, silencing and withdrawing from the status page."""

import hashlib
from http import HTTPStatus

from flask import Blueprint, g, redirect, request
from msgspec import json
from werkzeug import Response

from monitor.admin import overrides
from monitor.history.triage import find_incident
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.web.api import operations, records
from monitor.web.backend import backend
from monitor.web.frame import Frame
from monitor.web.links import PageLinks
from monitor.web.parameters import convert_parameters, filled_in

blueprint = Blueprint("forms", __name__)


@blueprint.get("/accept")
def show_scope() -> str:
    return _accept_form(find_incident(backend().store, request.args.get("id", "")))


@blueprint.post("/accept")
def accept() -> Response | tuple[str, HTTPStatus]:
    change = _submitted_change()
    incident = find_incident(backend().store, change.id)
    if request.form.get("scope") != _scope_digest(incident):
        error = "The incident has grown since you read its scope. Please read it again."
        return _accept_form(incident, error=error), HTTPStatus.CONFLICT
    overrides.accept(backend().store, incident, author=change.author, comment=change.comment)
    return redirect(PageLinks.of_request().incident(incident.id), HTTPStatus.SEE_OTHER)


@blueprint.get("/silence")
def new_silence() -> str:
    return Frame().render("silence", values=request.args)


@blueprint.post("/silence")
def silence() -> Response | tuple[str, HTTPStatus]:
    matchers = filled_in(request.form, records.Matchers).to_dict()
    terms = filled_in(request.form, records.NewSilence)
    asked = convert_parameters(terms, records.NewSilence, matchers=matchers, author=g.user)
    try:
        operations.add_silence(backend().store, asked)
    except TxmonError as error:
        form = Frame().render("silence", values=request.form, error=error)
        return form, HTTPStatus.UNPROCESSABLE_ENTITY
    return _back_to_rules()


@blueprint.post("/withdraw-acceptance")
def withdraw_acceptance() -> Response:
    operations.withdraw_acceptance(backend().store, _submitted_change())
    return _back_to_rules()


@blueprint.post("/withdraw-silence")
def withdraw_silence() -> Response:
    operations.withdraw_silence(backend().store, _submitted_change())
    return _back_to_rules()


def _submitted_change() -> records.ChangeById:
    values = filled_in(request.form, records.ChangeById)
    return convert_parameters(values, records.ChangeById, author=g.user)


def _accept_form(incident: Alert, **context: object) -> str:
    digest = _scope_digest(incident)
    return Frame().render("accept", alert=incident, digest=digest, values=request.form, **context)


def _scope_digest(incident: Alert) -> str:
    return hashlib.sha256(json.encode(incident.scope)).hexdigest()


def _back_to_rules() -> Response:
    return redirect(PageLinks.of_request().view("rules"), HTTPStatus.SEE_OTHER)
