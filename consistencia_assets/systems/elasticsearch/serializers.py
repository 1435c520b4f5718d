"""Ways to read Elasticsearch's replies, besides its client's own."""

import json
from typing import Any

from elasticsearch.serializer import JsonSerializer, OrjsonSerializer

from consistencia_assets.systems.elasticsearch.cluster import Digits


class KeepingDigits(JsonSerializer):
    def json_loads(self, data: bytes) -> Any:
        return json.loads(data, parse_float=Digits)


class Unparsed(OrjsonSerializer):
    def json_loads(self, data: bytes) -> Any:
        return data
