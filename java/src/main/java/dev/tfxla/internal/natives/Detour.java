package dev.tfxla.internal.natives;

import org.tensorflow.Graph;
import org.tensorflow.Session;
import org.tensorflow.internal.c_api.TF_Session;
import org.tensorflow.proto.ConfigProto;

/**
 * Stands in for a Session's handle, and leads its runs to a copy of its Graph. A Runner still
 * works, because TensorFlow finds its feeds and fetches by name.
 */
public final class Detour extends TF_Session {
  private final Graph copy;
  private final Session onCopy;
  private final Object lock;
  private final GraphWatch watch;
  private final Runnable update;

  private Detour(Session owner, Graph copy, Session onCopy, Runnable update) {
    this.copy = copy;
    this.onCopy = onCopy;
    this.update = update;
    this.lock = NativeSession.lock(owner);
    this.watch = new GraphWatch(NativeGraph.of(owner));
    this.address = NativeSession.openHandle(onCopy).address();
  }

  /**
   * Opens a Session of {@code graph} that runs {@code copy}, and owns that even if this throws.
   *
   * @param update brings the copy up to date. It is called now, and whenever the graph has grown.
   */
  public static Session open(Graph graph, Graph copy, ConfigProto config, Runnable update) {
    Session session;
    try {
      ModuleAccess.requirePrivateMembers();
      session = new Session(graph, config);
    } catch (RuntimeException | Error e) {
      copy.close();
      throw e;
    }
    try {
      TF_Session unused = NativeSession.openHandle(session);
      Detour detour = new Detour(session, copy, new Session(copy, config), update);
      Reflection.set(session, NativeSession.HANDLE, detour);
      unused.releaseReference();
      detour.catchUp();
      return session;
    } catch (RuntimeException | Error e) {
      session.close();
      copy.close();
      throw e;
    }
  }

  /** False on a module path without {@code --add-opens}. */
  public static boolean isPossible() {
    return ModuleAccess.hasPrivateMembers();
  }

  /** For a run that goes straight to the C API. A Runner's does this by itself. */
  public static void catchUp(Session session) {
    TF_Session handle = NativeSession.openHandle(session);
    if (handle instanceof Detour) {
      ((Detour) handle).catchUp();
    }
  }

  private void catchUp() {
    watch.ifGrown(update);
  }

  /** A Session asks this outside its lock only once in each run, just before it starts. */
  @Override
  public boolean isNull() {
    if (!Thread.holdsLock(lock)) {
      catchUp();
    }
    return false;
  }

  @Override
  public boolean releaseReference() {
    onCopy.close();
    copy.close();
    watch.close();
    return true;
  }
}
