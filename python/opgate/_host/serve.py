"""Answers the program's requests, one line of JSON each."""

import atexit
import contextlib
import faulthandler
import json
import mmap
import os
import platform
import signal
from typing import Any

from opgate._host.calls import Call
from opgate._host.devices import Block, device_named
from opgate._host.errors import DeviceError, FaultError, summary, traceback_of
from opgate._host.libraries import library_named
from opgate._host.load import KernelFile
from opgate._host.timing import Timer, start_timer
from opgate._host.views import libc
from opgate._kernel import Unsupported

_CHANNEL = 3
_MEMORY = 4
_PR_SET_PDEATHSIG = 1
_SECONDS_TO_IMPORT = 600

Message = dict[str, Any]


class Server:
    def __init__(self, file: KernelFile) -> None:
        self.file = file
        self.shared = Block()
        self.call: Call | None = None
        self.timer: Timer | None = None

    def answer(self, request: Message) -> Message:
        answer: Message
        try:
            return getattr(self, "do_" + request["do"])(request) or {}
        except Unsupported as reason:
            answer = {"unsupported": str(reason) or "the kernel declined the case"}
        except FaultError as fault:
            answer = {"fault": str(fault)}
        except DeviceError as error:
            answer = {"error": str(error)}
        except Exception as error:
            answer = {"error": f"{summary(error)}\n{traceback_of(error)}"}
        return self._if_device_survived(answer)

    def _if_device_survived(self, answer: Message) -> Message:
        """After an illegal address, CUDA refuses all further work in this process."""
        if self.call is None:
            return answer
        try:
            self.call.device.wait()
        except DeviceError as error:
            kernel = self.call.kernel
            # The GPU reports an error later than the launch, so often no line of the function is to blame.
            place = f'Traceback (most recent call last):\n  File "{kernel.file}", line {kernel.line}, '
            place += f"in work that {getattr(kernel, '__name__', 'the kernel')} gave to the GPU"
            return {"lost": f"{error}\n{answer.get('fault', place)}"}
        return answer

    def do_open(self, request: Message) -> Message:
        devices, versions = [], [f"Python {platform.python_version()}"]
        for name in request["kernels"]:
            kernel = self.file.kernels.get(name)
            if kernel is None:  # The program reports it.
                continue
            library = library_named(kernel.arrays)
            try:
                devices.append(device_named(kernel.device).name)
                library.open(kernel.device)
            except Exception as error:
                place = self.file.place(kernel.file, kernel.line)
                return {"no_device": f"{place}: {name} needs {kernel.device} in {library.label}: {error}"}
            versions.append(f"{library.label} {library.module.__version__}")
        return {"devices": devices, "versions": versions}

    def _new_call(self, request: Message) -> Call:
        if self.shared.size < request["bytes"]:
            self.shared = Block.of(mmap.mmap(_MEMORY, 0))
        self.timer = None
        self.call = Call(self.file.kernels[request["kernel"]], request, self.shared)
        return self.call

    def _timing(self, microseconds: float) -> Message:
        assert self.call is not None
        return {"microseconds": microseconds, "device_clock": self.call.device.stream is not None}

    def do_run(self, request: Message) -> Message:
        call = self._new_call(request)
        if request["first"]:
            call.rehearse()
        with call.poisoned_allocations():
            returned, microseconds = call.run(call.load_inputs)
        call.hand_back(returned)
        return self._timing(microseconds)

    def do_start_timing(self, request: Message) -> None:
        self.timer = start_timer(self._new_call(request))

    def do_time(self, request: Message) -> Message:
        assert self.timer is not None
        return self._timing(self.timer.time(request["runs"], request["cold"]))

    def do_stop_timing(self, _request: Message) -> None:
        assert self.timer is not None
        timer, self.timer = self.timer, None
        timer.stop()


def _choose_gpu(index: int) -> None:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = [str(index)] if visible is None else visible.split(",")[index : index + 1]
    os.environ["CUDA_VISIBLE_DEVICES"] = "".join(chosen)


def serve(argument: str, device: str) -> None:
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL.value)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for descriptor in (_CHANNEL, _MEMORY):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(_CHANNEL, all_threads=False)
    faulthandler.register(signal.SIGUSR1, 2)  # The supervisor sends it before it kills a hung worker.
    if device:
        _choose_gpu(int(device))
    # Several workers share the GPU, so none may take most of its memory at the start.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    with open(_CHANNEL, "rb") as requests, open(_CHANNEL, "wb", closefd=False) as answers:

        def send(message: Message) -> None:
            answers.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
            answers.flush()

        file = KernelFile(argument)
        faulthandler.dump_traceback_later(_SECONDS_TO_IMPORT, exit=True, file=_CHANNEL)
        greeting = file.load()
        faulthandler.cancel_dump_traceback_later()
        server = Server(file)
        with contextlib.suppress(ConnectionError):
            send(greeting)
            for line in requests:
                send(server.answer(json.loads(line)))
        # A normal exit would wait for the kernel's threads, and takes long with large libraries.
        atexit._run_exitfuncs()
        os._exit(0)
