def test_the_code_runs_as_recorded(sil):
    sil("balancer.toml", device="micropython", runs=8, steps=100, against="balancer.rec")
