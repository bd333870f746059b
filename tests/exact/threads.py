"""Threads that wait in the open of a FIFO, while signals and a debugger arrive."""
import ctypes
import errno
import os
import signal
import subprocess
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)
results = []


def wait():
    results.append(0 if libc.open(b"fifo", os.O_RDONLY) >= 0 else ctypes.get_errno())


def waiting(work=wait):
    thread = threading.Thread(target=work)
    thread.start()
    time.sleep(.2)
    return thread


def fork_and_wait():
    subprocess.Popen(["sleep", ".3"])
    wait()


signal.signal(signal.SIGALRM, lambda *_: None)
thread = waiting()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
signal.setitimer(signal.ITIMER_REAL, .1, .1)
thread.join()
signal.setitimer(signal.ITIMER_REAL, 0)
print("interrupted" if results.pop() == errno.EINTR else "failed", flush=True)

child = os.fork()
if not child:
    waiting().join()
    os._exit(0)
time.sleep(.3)
os.kill(child, signal.SIGSTOP)
print("stopped" if os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]) else "failed", flush=True)
os.kill(child, signal.SIGKILL)

# Yama lets a debugger attach only to its descendants.
child = os.fork()
if not child:
    wait()
    os._exit(0)
time.sleep(.3)
PTRACE_ATTACH = 16
print("attached" if libc.ptrace(PTRACE_ATTACH, child, 0, 0) == 0 and os.waitpid(child, 0) else "failed", flush=True)
os.kill(child, signal.SIGKILL)

# SIGCHLD goes to the thread that forked, and must fail neither call.
signal.signal(signal.SIGCHLD, lambda *_: None)
signal.siginterrupt(signal.SIGCHLD, False)
writer = subprocess.Popen(["sh", "-c", "sleep 1; exec sleep 60 > fifo"])
thread = waiting(fork_and_wait)
wait()
thread.join()
writer.kill()
print("opened" if results == [0, 0] else results)
