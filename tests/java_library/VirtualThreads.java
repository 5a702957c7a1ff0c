import dev.tfxla.XlaInputs;
import dev.tfxla.XlaModel;
import dev.tfxla.XlaOptions;
import dev.tfxla.internal.Facade;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A batch of 32 can only fill if no caller keeps the one carrier while it waits. */
public final class VirtualThreads {
  public static void main(String[] arguments) throws Exception {
    XlaOptions options = XlaOptions.builder().mergeCalls(Duration.ofDays(1)).build();
    XlaModel model = options.load(Path.of(arguments[0]));
    Object queue = field(Facade.Access.behind(model), "queue");
    Method asIfRunning = queue.getClass().getDeclaredMethod("beginAlone");
    asIfRunning.setAccessible(true);
    asIfRunning.invoke(queue);
    List<Thread> callers = new ArrayList<>();
    for (int i = 0; i < 32; i++) {
      XlaInputs inputs = XlaInputs.of("x", new float[][] {{i, 1, 2, 3}});
      callers.add(Thread.startVirtualThread(() -> model.call(inputs).close()));
    }
    for (Thread caller : callers) {
      caller.join();
    }
    System.out.println(model.stats().batchSizes());
  }

  private static Object field(Object owner, String name) throws ReflectiveOperationException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }
}
