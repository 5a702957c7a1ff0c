# Short names for ./dev, which does the work and needs no make.
.PHONY: demo test gpu hosts fuzz bench soak lint format install package lock
demo test gpu hosts fuzz bench soak lint format install package lock:
	./dev $@
