"""Work that is shared among cores or machines, with the results that one core would give."""
