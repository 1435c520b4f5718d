"""The shop's declaration, read as any other, over the stand-ins."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from consistencia_assets.core.settings import settings_from
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.shop.stand_ins import StandInAttachments, StandInTable
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.mail.feed import MailFeed
from consistencia_assets.feeds.mail.sides import MailedRows
from consistencia_assets.project.building import project_of
from consistencia_assets.project.yaml_file import read_declaration
from consistencia_assets.systems.side import StreamedSide

DECLARATION = Path(__file__).with_name("consistencia.yaml")


def shop_setup(home: Path) -> Setup:
    """Whatever the environment says."""
    settings = settings_from(consistencia_home=home, min_free_disk=10**8)
    project = project_of(read_declaration(DECLARATION), settings, home)
    project = replace(project, feeds=tuple(map(_with_a_stand_in, project.feeds)))
    return Setup(settings, project, project.connect)


def _with_a_stand_in(feed: Feed) -> Feed:
    real = feed.copy.source
    source: StreamedSide = StandInTable(feed.name)
    if isinstance(feed, MailFeed):
        feed = replace(feed, mail=replace(feed.mail, attachments=StandInAttachments(**vars(feed.mail.attachments))))
        source = cast(StreamedSide, MailedRows(feed.mail))
    return replace(
        feed,
        question=feed.question.replace(real.label, source.label),
        comparison=replace(feed.comparison, source=source),
        copy=replace(feed.copy, source=source),
    )
