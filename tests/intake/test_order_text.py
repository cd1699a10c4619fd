"""The order's own words in an HL7 v2 message."""

from overread.intake.hl7 import Message, read_header
from overread.intake.orders import read_orders
from overread.settings import Settings

MSH = "MSH|^~\\&|NIS|H|OVERREAD|H|20260203101500||ORM^O01|1|P|2.5||||||UNICODE UTF-8"


def triggers(*segments):
    data = "\r".join([MSH, *segments]).encode()
    return [event.trigger for event in read_orders(Message(data, read_header(data)), Settings())]


def ordered(number, exam, rest=""):
    return f"ORC|NW|{number}\rOBR|1|{number}||{exam}{rest}"


def test_the_note_is_obr_13_the_reason_in_words_and_each_comment_whole():
    long = "Stav po operaci. " * 200 + "MR z Kolína."
    rest = "|" * 9 + "Kašel\\.br\\Hubnutí" + "|" * 18 + "C34^Nádor plic"
    (trigger,) = triggers(
        "PID|1||1", ordered("A", "1^CT hrudníku", rest), "NTE|1||CT 3/2025~v Brně", f"NTE|2||{long}"
    )
    assert trigger.note == f"Kašel\nHubnutí\n\nNádor plic\n\nCT 3/2025\nv Brně\n{long}"
    assert trigger.written == "2026-02-03"


def test_a_comment_on_the_next_patient_is_not_this_orders():
    found = triggers(
        "PID|1||1", ordered("A", "1^CT krku"), "PID|2||2", "NTE|1||Cizí", ordered("B", "1^CT krku")
    )
    assert found[0].note == ""


def test_an_order_with_only_a_loinc_code_is_named():
    (trigger,) = triggers("PID|1||1", ordered("A", "24590-2^^LN"))
    assert (trigger.description, trigger.modality) == ("MR Brain", "MR")
