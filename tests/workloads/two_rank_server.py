"""A tensor-parallel HTTP server under torchrun, on the loopback address. It writes its address to
the file `url`, and answers /N with a hash of the result for the seed N.

Its graph has only GEMMs and NCCL's all-reduces, so its values repeat on the simulator.
"""

import hashlib
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import torch
import torch.distributed as distributed
from two_ranks import TOKENS, WIDTH, attend


class Model:
    def __init__(self) -> None:
        torch.manual_seed(distributed.get_rank())
        self.heads = [[(torch.randn(WIDTH, WIDTH) / 32).cuda() for _ in "qkv"] for _ in range(2)]
        self.on_host = distributed.new_group(backend="gloo")
        self.x = torch.randn(TOKENS, WIDTH).cuda()
        self.step()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.y = self.step()

    def step(self) -> torch.Tensor:
        x = self.x
        for head in self.heads:
            x = attend(x, [head])
            distributed.all_reduce(x)
        return x

    def answer(self, seed: int) -> str:
        """The first rank's seed counts. It returns once every rank has finished."""
        shared = torch.tensor(seed)
        distributed.broadcast(shared, 0, self.on_host)
        self.x.copy_(torch.randn(TOKENS, WIDTH, generator=torch.manual_seed(int(shared))))
        self.graph.replay()
        values = self.y.cpu()
        distributed.barrier(self.on_host)
        if not values.isfinite().all() or not values.all():
            raise SystemExit("the result is degenerate")
        return hashlib.sha256(values.numpy().tobytes()).hexdigest()


def serve(model: Model) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            text = "ready" if self.path == "/health" else model.answer(int(self.path[1:]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    Path("url").write_text(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()


def main() -> None:
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    distributed.init_process_group("nccl", device_id=device)
    model = Model()
    if distributed.get_rank() == 0:
        serve(model)
    while True:
        model.answer(0)


if __name__ == "__main__":
    main()
