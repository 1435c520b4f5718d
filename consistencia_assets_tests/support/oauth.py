"""A stand-in for an OAuth server. It gives an application tokens, and tells Dovecot whose mailbox each one opens."""

import uuid
from urllib.parse import parse_qsl

from consistencia_assets_tests.support.servers import Reply

CLIENT_ID, CLIENT_SECRET = "made-up-client", "made-up~8Q.secret/+&"
SCOPE = "https://outlook.office365.com/.default"


class TokenServer:
    def __init__(self):
        # The user of each token that was given out.
        self.users = {}
        # Replies to send before any token.
        self.faults = []

    def give_token(self, request):
        """The path names the user whose mailbox the application may read."""
        form = dict(parse_qsl(request.body.decode()))
        if self.faults:
            return self.faults.pop(0)
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            # A real server does not repeat the secret, but a proxy might.
            return Reply.of({"error": "invalid_client", "error_description": f"Not known: {form}"}, 401)
        if (form.get("grant_type"), form.get("scope")) != ("client_credentials", SCOPE):
            return Reply.of({"error": "invalid_scope"}, 400)
        self.users[token := f"token-{uuid.uuid4().hex}"] = request.target.lstrip("/").replace("~", "@")
        return Reply.of({"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    def introspect(self, request):
        user = self.users.get(dict(parse_qsl(request.body.decode()))["token"])
        return Reply.of({"active": "true", "email": user} if user else {"active": "false"})
