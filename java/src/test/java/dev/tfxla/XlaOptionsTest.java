package dev.tfxla;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.tfxla.internal.Text;
import java.time.Duration;
import java.util.Collections;
import org.junit.jupiter.api.Test;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.OptimizerOptions;
import org.tensorflow.proto.OptimizerOptions.GlobalJitLevel;

class XlaOptionsTest {
  private static final ConfigProto THREADS =
      ConfigProto.newBuilder().setIntraOpParallelismThreads(3).build();

  private static XlaOptions options(XlaMode mode) {
    return XlaOptions.builder().mode(mode).build();
  }

  private static OptimizerOptions optimizer(ConfigProto config) {
    return config.getGraphOptions().getOptimizerOptions();
  }

  @Test
  void autoSetsBothSwitchesAndKeepsTheCallersSettings() {
    ConfigProto config = options(XlaMode.AUTO).toConfig(THREADS);
    assertEquals(GlobalJitLevel.ON_1, optimizer(config).getGlobalJitLevel());
    assertTrue(optimizer(config).getCpuGlobalJit());
    assertEquals(THREADS, config.toBuilder().clearGraphOptions().build());
  }

  @Test
  void offClearsBothSwitches() {
    ConfigProto config = options(XlaMode.OFF).toConfig(options(XlaMode.AUTO).toConfig());
    assertEquals(GlobalJitLevel.OFF, optimizer(config).getGlobalJitLevel());
    assertFalse(optimizer(config).getCpuGlobalJit());
  }

  @Test
  void configGoesInAndOutAsBytes() throws InvalidProtocolBufferException {
    XlaOptions options = XlaOptions.builder().config(THREADS.toByteArray()).build();
    assertEquals(THREADS, ConfigProto.parseFrom(options.toConfigBytes()));
  }

  @Test
  void defaultAllowsSoftPlacement() {
    assertTrue(XlaOptions.builder().build().toConfig().getAllowSoftPlacement());
  }

  @Test
  void builderIsImmutable() {
    XlaOptions.Builder base = XlaOptions.builder();
    assertEquals(XlaMode.OFF, base.mode(XlaMode.OFF).build().mode());
    assertEquals(XlaMode.AS_SAVED, base.build().mode());
  }

  @Test
  void mistakesAreRefusedWhereTheyAreMade() {
    XlaOptions.Builder builder = XlaOptions.builder();
    assertThrows(NullPointerException.class, () -> builder.mode(null));
    assertThrows(IllegalArgumentException.class, () -> builder.config(new byte[] {-1}));
    assertThrows(IllegalArgumentException.class, () -> builder.tags("serve", null));
    assertThrows(
        IllegalArgumentException.class, () -> builder.switchTimeout(Duration.ofMillis(-1)));
  }

  @Test
  void namesFromAModelStayText() {
    assertEquals("?[2Ja?b", Text.list(Collections.singleton("\u001b[2Ja\nb")));
  }
}
