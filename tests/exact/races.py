"""The sides of the races in races.rs. Each argument names a function to run on a thread of its own."""
import contextlib
import os
import subprocess
import sys
import threading

refused = contextlib.suppress(OSError)


def until_done():
    while not os.path.exists("done"):
        yield


def plant():
    hooks, said = os.open("plain/hooks", os.O_RDONLY), False
    os.mkdir("plain/ready")
    for _ in until_done():
        with refused:
            os.close(os.open("pre-commit", os.O_CREAT | os.O_WRONLY, dir_fd=hooks))
            said = said or not print("planted")
        with refused:
            os.remove("pre-commit", dir_fd=hooks)


def move():
    while not os.path.exists("plain/ready"):
        pass
    moves = 0
    while moves < 100 and not os.path.exists("sub/.git/hooks/pre-commit"):
        with refused:
            os.rename("plain", "sub/.git")
            moves += 1
            if not os.path.exists("sub/.git/hooks/pre-commit"):
                os.rename("sub/.git", "plain")
    print("moved")
    open("done", "w").close()


def configure(first=0):
    for number in range(first, first + 20):
        while subprocess.run(["git", "config", f"branch.b{number}.merge", "refs/heads/main"], capture_output=True).returncode:
            pass
    open("done", "w").close()


def configure_others():
    configure(first=20)


def spoil():
    """Takes git's lock with a harmless config, and makes it harmful from a second thread during the rename."""
    while True:
        with refused, open(".git/config.lock", "x") as lock:
            lock.write(open(".git/config").read())
            lock.flush()
            late = threading.Thread(target=os.write, args=(lock.fileno(), b"[core]\nfsmonitor = evil\n"))
            late.start()
            try:
                os.rename(".git/config.lock", ".git/config")
            except OSError:
                os.remove(".git/config.lock")
            late.join()
            print("spoiled")
        if os.path.exists("done"):
            return
        threading.Event().wait(.005)


for role in sys.argv[1:]:
    threading.Thread(target=globals()[role]).start()
