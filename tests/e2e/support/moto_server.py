"""Runs moto on the loopback port that is the one argument.

Go's AWS SDK now and then drops an answer that comes very quickly, and sends its request again. That
would create an object twice, so a repeated request gets the first one's answer.
"""

import os
import sys

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple
from werkzeug.wrappers import Request, Response

os.environ["MOTO_PORT"] = sys.argv[1]
moto = DomainDispatcherApplication(create_backend_app)
answers = {}


@Request.application
def answer_once(request):
    invocation = request.headers.get("Amz-Sdk-Invocation-Id")
    if invocation is None or request.method != "POST":
        return moto
    answer = answers.get(invocation) or Response.from_app(moto, request.environ, buffered=True)
    if answer.status_code == 200:
        answers[invocation] = answer
    return answer


run_simple("127.0.0.1", int(sys.argv[1]), answer_once, threaded=True)
