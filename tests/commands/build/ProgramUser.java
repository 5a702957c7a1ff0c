import dev.tfxla.program.ProgramException;
import dev.tfxla.program.XlaProgram;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Uses programs that take four ids for each row, as the first argument says. */
public final class ProgramUser {
  private static final int THREADS = 8;

  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("close")) {
      closeDuringCalls(Path.of(arguments[1]));
      return;
    }
    List<XlaProgram> programs = new ArrayList<>();
    for (String each : arguments) {
      try {
        programs.add(
            each.endsWith(".jar") ? XlaProgram.load(Path.of(each)) : XlaProgram.load(each));
      } catch (ProgramException e) {
        System.out.println(e.kind() + " " + e.getMessage());
      }
    }
    for (XlaProgram program : programs) {
      Map<String, Object> inputs = Map.of("x", new int[] {1, 2, 3, 4});
      boolean givesFloats = program.outputs().get(0).type().equals("float32");
      System.out.println(
          program.cpu()
              + " "
              + (givesFloats
                  ? Arrays.toString(program.call(inputs).floats("y"))
                  : Arrays.toString(program.call(inputs).ints("y"))));
      program.close();
    }
  }

  private static void closeDuringCalls(Path jar) throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(THREADS);
    long answers = 0;
    try {
      for (int round = 0; round < 30; round++) {
        XlaProgram program = XlaProgram.load(jar);
        CountDownLatch busy = new CountDownLatch(THREADS);
        List<Future<Integer>> callers = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
          int[] ids = new int[4 * (1 + 10 * thread)];
          Arrays.fill(ids, thread % 5);
          float[] alone = program.call(Map.of("x", ids)).floats("y");
          callers.add(pool.submit(() -> callUntilClosed(program, ids, alone, busy)));
        }
        busy.await();
        program.close();
        program.close();
        for (Future<Integer> caller : callers) {
          answers += caller.get();
        }
      }
    } finally {
      pool.shutdownNow();
    }
    long mapped =
        Files.readAllLines(Path.of("/proc/self/maps")).stream()
            .filter(line -> line.contains("tfxla-program-") && line.contains("r-x"))
            .count();
    System.out.println(answers + " right answers, " + mapped + " library still loaded");
  }

  private static int callUntilClosed(
      XlaProgram program, int[] ids, float[] wanted, CountDownLatch busy) {
    int calls = 0;
    try {
      while (Arrays.equals(program.call(Map.of("x", ids)).floats("y"), wanted)) {
        if (++calls == 50) {
          busy.countDown();
        }
      }
    } catch (ProgramException e) {
      if (e.kind() == ProgramException.Kind.CLOSED) {
        return calls;
      }
    }
    busy.countDown();
    throw new AssertionError("a call got another's answer, or failed");
  }
}
