"""Everything outside the product, in one hand."""

from collections.abc import Callable
from dataclasses import dataclass

from consistencia_assets.connectors.index.cluster import Cluster
from consistencia_assets.connectors.syntage.api import SyntageApi
from consistencia_assets.connectors.topic import Topic
from consistencia_assets.connectors.warehouse.interface import Warehouse
from consistencia_assets.core.progress import Progress, unwatched
from consistencia_assets.core.settings import Settings


@dataclass(frozen=True)
class Systems:
    """Each connector connects on first use, so a job needs settings only for the systems it reads."""

    settings: Settings
    warehouse: Warehouse
    elk: Cluster
    syntage: SyntageApi
    # For a block of work. Only repairs pay for importing Google's client.
    open_topic: Callable[[], Topic]
    progress: Progress = unwatched
    # Tells whoever is watching something that they should know before the work ends.
    announce: Callable[[str], None] = lambda text: None

    def close(self) -> None:
        self.warehouse.close()
        self.elk.close()
