"""Everything outside the product, in one hand."""

from dataclasses import dataclass

from consistencia_assets.connectors.index.cluster import Cluster
from consistencia_assets.connectors.warehouse.interface import Warehouse
from consistencia_assets.core.progress import Progress, unwatched
from consistencia_assets.core.settings import Settings


@dataclass(frozen=True)
class Systems:
    """Each connector connects on first use, so a job needs settings only for the systems it reads."""

    settings: Settings
    warehouse: Warehouse
    elk: Cluster
    progress: Progress = unwatched

    def close(self) -> None:
        self.elk.close()
