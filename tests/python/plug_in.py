"""Fills in the adapter that `onefold init --adapter python` wrote, in each of the three ways."""

import os
import sys
import urllib.request

import adapter


def in_process(context):
    import desk

    if sys.argv[1] == "spans":
        desk.export_spans()
    router = desk.build() if sys.argv[1] == "spans" else desk.build(adapter.report)
    return lambda text, traceparent: router.run_sync(text).output


def over_http(context):
    def answer(text, traceparent):
        request = urllib.request.Request(os.environ["ONEFOLD_SERVICE_URL"], text.encode(), {"traceparent": traceparent})
        return urllib.request.urlopen(request).read().decode()

    return answer


adapter.start_conversation = over_http if sys.argv[1] == "service" else in_process
adapter.main()
