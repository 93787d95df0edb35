"""One cause with several symptoms is one finding."""


def test_kernel_that_ignores_the_strides_of_out(ulpfuzz):
    (finding,) = ulpfuzz.fuzz("planted.neg_takes_out_as_contiguous", calls=600).above_suspect
    assert {"out", "strided"} <= set(finding.conditions)


def test_wrong_result_whose_derivatives_follow_it(ulpfuzz):
    campaign = ulpfuzz.fuzz("planted.neg_is_another_line", calls=400, oracles=("reference", "gradient"))
    assert campaign.totals["derivatives"] > 0
    assert [each.oracle for each in campaign.ranked("wrong")] == ["reference"]
