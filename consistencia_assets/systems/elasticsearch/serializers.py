"""Two ways to parse the replies of Elasticsearch, besides its client's own. Importing this imports the client."""

import json
from typing import Any

from elasticsearch.serializer import JsonSerializer, OrjsonSerializer

from consistencia_assets.systems.elasticsearch.digits import Digits


class KeepingDigits(JsonSerializer):
    """Parses a number that is not an integer as `Digits`, so that it is not rounded."""

    def json_loads(self, data: bytes) -> Any:
        return json.loads(data, parse_float=Digits)


class Unparsed(OrjsonSerializer):
    """Leaves a reply as bytes, for a caller that has a faster way to parse it."""

    def json_loads(self, data: bytes) -> Any:
        return data
