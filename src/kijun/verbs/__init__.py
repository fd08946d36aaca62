"""One module a verb: load, plan, rate, store, analyse."""
