"""Schemathesis on every route. For a longer run, with invalid requests too, set BACKSTORY_TEST_EXAMPLES."""

import os
from collections import Counter

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

EXAMPLES = int(os.environ.get("BACKSTORY_TEST_EXAMPLES", 0))
MODES = list(GenerationMode) if EXAMPLES else [GenerationMode.POSITIVE]
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


if not EXAMPLES:

    @pytest.fixture
    def location(path):
        return str(path)


def test_no_request_gets_a_server_error_or_an_answer_outside_the_schema(serve, memory):
    http = serve(user="mira", rate=0)
    schema = schemathesis.openapi.from_dict(http.get("/api/openapi.json").json())
    ids = {
        "messages": memory.add("Odalys fires the kiln on Sundays.", conversation="c")[0].id,
        "notes": memory.remember("I throw left-handed.").id,
        "documents": memory.add_document("Cone six.", name="firing").id,
        "receipts": memory.context("Who fires the kiln?", budget=500, conversation="c").receipt.id,
    }
    statuses = Counter()

    def call(case, aimed):
        if aimed:  # Made-up users and ids hold nothing, so those requests alone would not get far.
            case.headers = {k: v for k, v in case.headers.items() if not k.lower().startswith("x-backstory")}
            case.query = {k: v for k, v in (case.query or {}).items() if k not in ("user", "space", "cursor")}
            case.query |= {"conversation": "c"} if "conversation" in case.query else {}
            case.path_parameters = {"id": ids.get(case.path.split("/")[1])} if "{id}" in case.path else {}
        response = case.call(base_url=f"{http.base_url}/api")
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CHECKS)

    for found in schema.get_all_operations():
        cases = st.one_of([found.ok().as_strategy(generation_mode=mode) for mode in MODES])

        @settings(max_examples=EXAMPLES or 3, phases=[Phase.generate])
        @given(cases)
        def both_ways(case):
            call(case, aimed=False)
            call(case, aimed=True)

        both_ways()
    print(dict(statuses))
    assert statuses[200] > 50
