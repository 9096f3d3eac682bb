"""Three ZooKeeper servers, each of which can be cut off from the others."""

import itertools
from contextlib import ExitStack

from .java_servers import ZooKeeper
from .process import HOST, free_port, wait_until
from .wire import Wire

# In ticks. A server that hears nothing goes on for much longer than a session lasts.
LIMITS = {"initLimit": 50, "syncLimit": 300}


class Ensemble(ExitStack):
    """Followers reach their leader through wires. Votes pass directly: they carry no session and no data."""

    def __init__(self, folder):
        super().__init__()
        numbers = (1, 2, 3)
        leading, voting = ({number: free_port() for number in numbers} for _ in range(2))
        wires = {pair: self.enter_context(Wire(leading[pair[1]])) for pair in itertools.permutations(numbers, 2)}
        self.servers = []
        for own in numbers:
            ports = {other: wires[own, other].port if other != own else leading[own] for other in numbers}
            peers = {f"server.{other}": f"{HOST}:{port}:{voting[other]}" for other, port in ports.items()}
            (data := folder / str(own)).mkdir()
            (data / "myid").write_text(str(own))
            self.servers.append(ZooKeeper(data, LIMITS | peers))
            self.callback(self.servers[-1].close)
        self._wires = {(self.servers[a - 1], self.servers[b - 1]): wire for (a, b), wire in wires.items()}

    def make_whole(self):
        """Starts and joins all servers. Returns them, the leader first."""
        for wire in self._wires.values():
            wire.mend()
        for server in self.servers:
            if not server.running():
                server.start()
        return self.wait_for_quorum(self.servers)

    def cut_off(self, server):
        """The server hears only silence, while the others notice at once."""
        wires = {pair: wire for pair, wire in self._wires.items() if server in pair}
        for wire in wires.values():
            wire.silence()
        for (_, far), wire in wires.items():
            if far is server:
                wire.cut()

    @staticmethod
    def wait_for_quorum(servers):
        def in_order():
            modes = {server: server.mode() for server in servers}
            is_settled = sorted(modes.values()) == ["follower"] * (len(servers) - 1) + ["leader"]
            return is_settled and sorted(servers, key=modes.get, reverse=True)

        return wait_until(in_order, "ZooKeeper's servers to have one leader", interval=0.1)
