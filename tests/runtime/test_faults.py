from tests.support.faults import storm


def test_in_a_storm_every_file_ends_done_with_all_its_outputs_or_failed_with_none(tmp_path):
    seen = storm(tmp_path, files=50, kills=6, seed=1)
    assert (seen["done"] + seen["failed"], seen["superseded"]) == (50, 5)
    assert seen["finished by another"] >= seen["kills in mid-publication"] > 0
    assert seen["storage errors"] > 20
