package dev.tfxla.internal.natives;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeleteDeviceList;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeviceListCount;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeviceListName;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_SessionListDevices;

import java.util.ArrayList;
import java.util.List;
import org.bytedeco.javacpp.PointerScope;
import org.tensorflow.Session;
import org.tensorflow.internal.c_api.TF_DeviceList;
import org.tensorflow.internal.c_api.TF_Session;
import org.tensorflow.internal.c_api.TF_Status;

/** Reaches the native session behind a Session. */
public final class NativeSession {
  static final String HANDLE = "nativeHandle";

  private NativeSession() {}

  /** The full names of the Session's devices. */
  public static List<String> devices(Session session) {
    ModuleAccess.requirePrivateMembers();
    synchronized (lock(session)) {
      return devices(openHandle(session));
    }
  }

  @SuppressWarnings({"try", "unchecked"})
  static List<String> devices(TF_Session handle) {
    try (PointerScope scope = new PointerScope()) {
      TF_Status status = TF_Status.newStatus();
      TF_DeviceList list = TF_SessionListDevices(handle, status);
      status.throwExceptionIfNotOK();
      try {
        List<String> names = new ArrayList<>();
        for (int i = 0; i < TF_DeviceListCount(list); i++) {
          names.add(TF_DeviceListName(list, i, status).getString());
        }
        return names;
      } finally {
        TF_DeleteDeviceList(list);
      }
    }
  }

  static Object lock(Session session) {
    return Reflection.get(session, "nativeHandleLock");
  }

  static TF_Session handle(Session session) {
    return (TF_Session) Reflection.get(session, HANDLE);
  }

  static TF_Session openHandle(Session session) {
    TF_Session handle = handle(session);
    if (handle == null) {
      throw new IllegalStateException("close() has been called on the Session");
    }
    return handle;
  }
}
