package dev.tfxla.program;

import dev.tfxla.program.ProgramException.Kind;
import java.io.IOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/** A program's code and weights in native memory. Whoever leaves last after a close frees them. */
final class Executable {
  private static final int CLOSED = Integer.MIN_VALUE;

  final String cpu;

  private final String name;
  private final Manifest manifest;
  private final long library;
  private final long entry;
  private final long weights;

  /** The calls that are running, plus {@link #CLOSED} once no more may start. */
  private final AtomicInteger users = new AtomicInteger();

  private final AtomicBoolean isFreed = new AtomicBoolean();

  /** The last that was used comes first, since it may still be in a cache. */
  private final ConcurrentLinkedDeque<Workspace> idle = new ConcurrentLinkedDeque<>();

  /** The memory of one running call. */
  private final class Workspace {
    final ByteBuffer memory = Host.memory(manifest.workspaceBytes);
    final long address = Host.address(memory);
    final Buffer[] inputs = views(manifest.inputs);
    final Buffer[] outputs = views(manifest.outputs);

    private Buffer[] views(List<ProgramTensor> tensors) {
      Buffer[] views = new Buffer[tensors.size()];
      for (int i = 0; i < views.length; i++) {
        ByteBuffer own = memory.duplicate().position(tensors.get(i).offset).slice();
        views[i] = tensors.get(i).element.view(own.order(ByteOrder.nativeOrder()));
      }
      return views;
    }
  }

  Executable(Archive archive) throws IOException {
    name = archive.name;
    manifest = archive.manifest;
    cpu = Host.chooseCpu(archive);
    ByteBuffer memory = Host.memory(manifest.sizeOf("weights"));
    weights = Host.address(memory);
    try {
      archive.read("weights", memory);
      Path file = archive.extract(cpu + ".so");
      try {
        library = Host.open(file.toString());
      } finally {
        Files.delete(file);
      }
    } catch (IOException | RuntimeException | Error e) {
      Host.free(weights);
      throw e;
    }
    entry = Host.entry(library);
  }

  /** The arrays have been checked to hold this many rows. */
  void call(Object[] inputs, Object[] outputs, int rows) {
    try {
      if (users.getAndIncrement() < 0) {
        throw Kind.CLOSED.exception("The program %s is closed. Load it again.", name);
      }
      Workspace workspace = idle.pollFirst();
      workspace = workspace == null ? new Workspace() : workspace;
      try {
        int done = 0;
        for (int batch : manifest.batches) {
          for (; rows - done >= batch; done += batch) {
            runBatch(workspace, inputs, outputs, done, batch);
          }
        }
      } finally {
        idle.offerFirst(workspace);
      }
    } finally {
      freeIfUnused(users.decrementAndGet());
    }
  }

  private void runBatch(Workspace workspace, Object[] inputs, Object[] outputs, int row, int rows) {
    for (int i = 0; i < inputs.length; i++) {
      ProgramTensor it = manifest.inputs.get(i);
      ElementType.write(inputs[i], it.start(row), (int) it.length(rows), workspace.inputs[i]);
    }
    Host.run(entry, rows, weights, workspace.address);
    // XLA clamps a bad index, so the code is safe to run first and to ask afterwards.
    for (int i = 0; i < manifest.failures.size(); i++) {
      if (workspace.memory.get(manifest.failuresOffset + i) == 0) {
        throw Kind.REJECTED.exception(
            "In %s, %s. Check the call's values.", name, manifest.failures.get(i));
      }
    }
    for (int i = 0; i < outputs.length; i++) {
      ProgramTensor it = manifest.outputs.get(i);
      ElementType.read(workspace.outputs[i], outputs[i], it.start(row), (int) it.length(rows));
    }
  }

  void close() {
    freeIfUnused(users.updateAndGet(running -> running | CLOSED));
  }

  private void freeIfUnused(int state) {
    if (state == CLOSED && isFreed.compareAndSet(false, true)) {
      for (Workspace each; (each = idle.poll()) != null; ) {
        Host.free(each.address);
      }
      Host.free(weights);
      Host.close(library);
    }
  }
}
