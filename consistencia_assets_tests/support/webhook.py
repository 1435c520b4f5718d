"""An endpoint for alerts and heartbeats."""

from consistencia_assets_tests.support.servers import Reply, serve

SECRET = "s3cr3t-of-the-webhook"


class Webhook:
    def __init__(self, world):
        self.requests = []
        self.failures_left = 0
        self.http_url = f"{world.enter_context(serve(self._answer))}/{SECRET}"
        self.url = self.http_url.replace("http://", "json://")

    @property
    def titles(self):
        return [request.json()["title"].removeprefix("consistencia: ") for request in self.requests]

    @property
    def bodies(self):
        return [request.json()["message"] for request in self.requests]

    @property
    def types(self):
        return [request.json()["type"] for request in self.requests]

    def _answer(self, request):
        if self.failures_left:
            self.failures_left -= 1
            return Reply.of({}, 500)
        self.requests.append(request)
        return Reply.of({})
