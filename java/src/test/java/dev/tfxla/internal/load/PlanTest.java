package dev.tfxla.internal.load;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Digests;
import dev.tfxla.internal.runtime.FlagSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PlanTest {
  private static final byte[] GRAPH = {1, 2, 3};
  private static final String PLAN =
      "{'format': 2, 'graph': '"
          + Digests.sha256(GRAPH)
          + "', 'process': {'one_dnn': null, 'pooled_memory': false, 'thunk_runtime': true},"
          + " 'session': {'intra_op_threads': 0}}";

  @TempDir Path folder;

  private FlagSet flagsOf(String plan) throws IOException {
    Files.write(folder.resolve("saved_model.pb"), GRAPH);
    Path extra = Files.createDirectories(folder.resolve("assets.extra"));
    Files.writeString(extra.resolve("tfxla.json"), plan.replace('\'', '"'));
    return Plan.flagsOf(folder);
  }

  private void assertRefused(String plan, String reason) {
    XlaException e = assertThrows(XlaException.class, () -> flagsOf(plan));
    assertTrue(e.getMessage().contains(reason), e.getMessage());
    assertEquals(Kind.BAD_PLAN, e.kind());
  }

  @Test
  void onlyWhatDiffersFromTheDefaultsIsSet() throws IOException {
    assertEquals(FlagSet.EMPTY, flagsOf(PLAN));
    assertEquals(
        Map.of("TF_ENABLE_ONEDNN_OPTS", "0"), flagsOf(PLAN.replace("null", "false")).variables());
  }

  @Test
  void pooledMemoryIsIgnoredAndMayBeAbsent() throws IOException {
    assertEquals(FlagSet.EMPTY, flagsOf(PLAN.replace("false", "true")));
    assertEquals(FlagSet.EMPTY, flagsOf(PLAN.replace("'pooled_memory': false,", "")));
  }

  @Test
  void aThreadCountGivesEachSessionItsOwnPool() throws IOException {
    assertEquals(
        Map.of("TF_OVERRIDE_GLOBAL_THREADPOOL", "true"),
        flagsOf(PLAN.replace("threads': 0", "threads': 4")).variables());
  }

  @Test
  void aModelWithoutAPlanGetsTheDefaults() throws IOException {
    Files.write(folder.resolve("saved_model.pb"), GRAPH);
    assertEquals(FlagSet.EMPTY, Plan.flagsOf(folder));
    assertEquals(XlaMode.AS_SAVED, Plan.follow(folder, settings -> settings.mode));
  }

  @Test
  void aFolderWithoutAModelIsNoFaultOfThePlans() {
    assertEquals(
        Kind.BAD_MODEL, assertThrows(XlaException.class, () -> Plan.flagsOf(folder)).kind());
  }

  @Test
  void aPlanThatCannotBeFollowedSaysWhy() {
    assertRefused(PLAN.replace("'graph': '", "'graph': '0"), "is stale");
    assertRefused(PLAN.replace("'format': 2", "'format': 0"), "there is no format 0");
    assertRefused(PLAN.replace("true", "0"), "thunk_runtime is not true or false");
    assertRefused(PLAN.substring(0, PLAN.length() - 1), "it ends early");
    assertRefused(PLAN + "\n,", "not JSON at line 2");
  }

  @Test
  void aNewerFormatIsNamedBeforeAnyOtherFault() {
    assertRefused("{'graph': NaN, 'inner': {'format': 1}, 'format': 3}", "it has format 3");
  }
}
