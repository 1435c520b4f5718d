"""Builds the shop's project from its consistencia.yaml, with local files standing in for its database and mailbox."""

from dataclasses import replace
from pathlib import Path

from consistencia_assets.core.settings import Settings, settings_from
from consistencia_assets.demo.shop.stand_ins import StandInAttachments, StandInTable
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.project.building import project_of
from consistencia_assets.project.project import Project
from consistencia_assets.project.yaml_file import read_declaration

DECLARATION = Path(__file__).with_name("consistencia.yaml")


def shop_configuration(home: Path) -> tuple[Settings, Project]:
    """The shop's settings and project, with `home` for the state directory. The environment and `.env` are ignored."""
    settings = settings_from(consistencia_home=home, min_free_disk=10**8)
    declaration = read_declaration(DECLARATION)
    project = project_of(declaration, settings, home)
    feeds = tuple(_with_a_stand_in(feed, declaration.feeds[feed.name].source.connection) for feed in project.feeds)
    # With `fed_tables`, `doctor` would ask PostgreSQL's catalog for the tables that have no feed.
    return project.complete(settings), replace(project, feeds=feeds, fed_tables={})


def _with_a_stand_in(feed: Feed, connection: str | None) -> Feed:
    """The feed, reading local files in place of the mailbox or the database that `connection` names."""
    if connection == "MAIL_URL":
        return feed.with_source(StandInAttachments(**vars(feed.copy.source)))
    return feed.with_source(StandInTable(feed.name))
