"""What shops do with the files that they mail. The run that meets it may be killed."""

from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.kinds.machine import perhaps_killed
from consistencia_assets_tests.faults.mail import SHOPS
from consistencia_assets_tests.faults.oracle import MAILED


def _first_version(day, bad_rows=0):
    """Mostly a run reads it before the next comes. What earlier days left in the quarantine is acknowledged."""
    mailroom = day.world.mailrooms[day.layer]
    if mailroom.needs_a_person and day.run_cleanly().code:
        assert not day.command("ack", f"--layer={day.layer}", "--reason=Known").code, "the next run needs help"
        mailroom.acknowledge()
    sheet = day.events.mail_a_sheet(mailroom, bad_rows)
    if day.random.random() < 0.7:
        day.run_cleanly()
    return mailroom, sheet


@fault(*MAILED, from_outside=True)
def file_corrected(day):
    day.events.correct(*_first_version(day))
    perhaps_killed(day)


@fault(*MAILED, from_outside=True)
def file_saved_again_and_resent(day):
    """It has the same cells, and other bytes. A correction may have come in between."""
    mailroom, sheet = _first_version(day)
    if mailroom.has_key and day.random.random() < 0.5:
        day.events.correct(mailroom, sheet)
    mailroom.send(sheet, sheet.versions[0], separator=";")
    perhaps_killed(day)


@fault(*MAILED, from_outside=True)
def two_shops_send_the_same_file(day):
    mailroom, sheet = _first_version(day)
    [other] = set(SHOPS) - {sheet.shop}
    mailroom.new_sheet(other, sheet.versions[0].amounts, sheet.day)


@fault(*MAILED, from_outside=True)
def bad_row_corrected(day):
    day.events.fill_the_bad_row(*_first_version(day, bad_rows=1))
    perhaps_killed(day)


@fault(*MAILED, from_outside=True)
def bad_row_swapped_for_another(day):
    """The file comes again with as many rows, but nobody has said what the bad one was."""
    mailroom, sheet = _first_version(day, bad_rows=1)
    mailroom.revise(sheet, {**sheet.versions[0].good, "z": 9})
    perhaps_killed(day)


@fault(*MAILED, from_outside=True)
def bad_row_left_and_its_mail_archived(day):
    mailroom, _ = _first_version(day, bad_rows=1)
    day.run_cleanly()
    day.world.gmail.delete(*mailroom.read[1:])
    del mailroom.read[1:]
