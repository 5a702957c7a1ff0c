package dev.tfxla.internal.session;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.NativeGraph;
import dev.tfxla.internal.natives.NativeSession;
import dev.tfxla.internal.natives.SessionExchange;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.runtime.Devices;
import dev.tfxla.internal.runtime.ProcessFlags;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.tensorflow.Graph;
import org.tensorflow.Session;
import org.tensorflow.proto.ConfigProto;

/**
 * Gives a live Session a new ConfigProto: opens a spare Session on an edited copy of its Graph,
 * copies the state across and exchanges the two.
 */
public final class SessionSwitch {
  private static final String UNCHANGED = " The Session is as it was.";
  private static final Map<Session, SessionSwitch> BY_SESSION =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** The Session's config, if this library set it. */
  private volatile ConfigProto current;

  /** How many nodes the graph had at the last switch. */
  private int editedNodes;

  private SessionSwitch() {}

  /** A new Session in the mode of these settings. */
  public static Session open(Graph graph, Settings settings) {
    settings.refuseServingOptions("newSession", true);
    ConfigProto config = settings.checkedConfig();
    if (settings.mode == XlaMode.COMPILE) {
      throw Kind.BAD_OPTIONS.exception(
          "COMPILE marks a SavedModel as it loads, and cannot edit a live Graph. Use AUTO, or call"
              + " a function from XlaOptions.compile.");
    } else if (settings.mode == XlaMode.AS_SAVED) {
      return remember(new Session(graph, config), config);
    }
    LiveEdit edit = new LiveEdit(settings.mode, config, settings.acceptDifferences);
    GraphIndex index = new GraphIndex(NativeGraph.withShapes(graph, graph.toGraphDef()));
    edit.require(index);
    return remember(open(graph, index, edit), config);
  }

  private static Session open(Graph graph, GraphIndex index, LiveEdit edit) {
    ConfigProto config = edit.sessionConfig();
    return edit.needsCopyOf(index)
        ? GraphCopy.open(graph, edit, config)
        : new Session(graph, config);
  }

  public static void apply(Session session, Settings settings) {
    settings.refuseServingOptions("applyTo", true);
    if (settings.mode != XlaMode.AUTO && settings.mode != XlaMode.OFF) {
      throw Kind.BAD_OPTIONS.exception(
          "A live Session can switch to AUTO or OFF only. For %s, load the model with these"
              + " options.",
          settings.mode);
    }
    settings.requireDevices(NativeSession.devices(session));
    of(session).exchange(session, settings);
  }

  private static SessionSwitch of(Session session) {
    return BY_SESSION.computeIfAbsent(session, key -> new SessionSwitch());
  }

  public static Session remember(Session session, ConfigProto config) {
    of(session).current = config;
    return session;
  }

  private synchronized void exchange(Session session, Settings settings) {
    ConfigProto given = settings.config;
    Duration timeout = settings.switchTimeout;
    List<String> devices = NativeSession.devices(session);
    boolean assumed = given == null && current == null;
    ConfigProto base = assumed ? keeping(devices) : given != null ? given : current;
    ConfigProto config = settings.toConfig(base);
    ProcessFlags.requireNoOverride(settings.mode, config);
    Graph graph = NativeGraph.of(session);

    StateTransfer transfer = new StateTransfer(graph);
    GraphIndex index = transfer.index();
    LiveEdit edit = new LiveEdit(settings.mode, config, settings.acceptDifferences);
    edit.require(index);
    int size = index.graph.getNodeCount();
    if (config.equals(current) && (size == editedNodes || !edit.changes(index))) {
      return;
    }
    try {
      transfer.prepare();
      try (Session spare = open(graph, index, edit)) {
        SessionExchange.exchange(session, spare, timeout, () -> transfer.copy(session, spare));
      }
    } catch (TimeoutException e) {
      throw Kind.SWITCH_FAILED.exception(
          "Calls on the Session were still running after %d ms.%s Switch when it is less busy, or"
              + " raise XlaOptions.Builder.switchTimeout and use applyTo.",
          timeout.toMillis(), UNCHANGED, e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw Kind.SWITCH_FAILED.exception(
          "Interrupted while waiting for running calls.%s", UNCHANGED, e);
    } catch (RuntimeException e) {
      throw Kind.SWITCH_FAILED.exception(
          "The Session's state could not be moved to the new configuration.%s Pass the ConfigProto"
              + " that it was made with, or open a new one through XlaOptions.builder(). TensorFlow"
              + " said: %s",
          UNCHANGED, NativeErrors.messageOrRethrow(e), e);
    }
    current = config;
    editedNodes = size;
    if (assumed) {
      Log.warning(
          "A Session does not keep its ConfigProto, so tfxla assumed its devices %s, soft"
              + " placement, and defaults for the rest, such as threads. Pass the"
              + " ConfigProto to keep those.",
          Lists.map(devices, Devices::shortName));
    }
  }

  /** The default config, with as many devices of each type as there are in {@code devices}. */
  private static ConfigProto keeping(List<String> devices) {
    ConfigProto.Builder config = Configs.DEFAULT.toBuilder().putDeviceCount(Devices.GPU, 0);
    for (String device : devices) {
      String type = Devices.type(device);
      config.putDeviceCount(type, config.getDeviceCountOrDefault(type, 0) + 1);
    }
    // Without a list, TensorFlow would open every card, also those that the Session left alone.
    IntStream cards = IntStream.range(0, config.getDeviceCountOrThrow(Devices.GPU));
    String visible = cards.mapToObj(String::valueOf).collect(Collectors.joining(","));
    if (!visible.isEmpty()) {
      config.getGpuOptionsBuilder().setVisibleDeviceList(visible);
    }
    return config.build();
  }
}
