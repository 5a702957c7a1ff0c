package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.natives.NativeEnvironment;
import dev.tfxla.internal.natives.Natives;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** The immutable settings behind {@code XlaFlags}, and the way into the process's environment. */
public final class FlagSet {
  public static final FlagSet EMPTY = new FlagSet(new TreeMap<>(), new TreeMap<>(), null);

  private static final String OWN_POOLS = "TF_OVERRIDE_GLOBAL_THREADPOOL";

  private static FlagSet lastApplied = EMPTY;

  private final SortedMap<String, String> flags;

  /** Variables with one value each. */
  private final SortedMap<String, String> plain;

  /** Null unless it was set. */
  public final Path diskCache;

  private FlagSet(
      SortedMap<String, String> flags, SortedMap<String, String> plain, Path diskCache) {
    this.flags = flags;
    this.plain = plain;
    this.diskCache = diskCache;
  }

  /** Empty where it is not set. */
  public String flag(String name) {
    return flags.getOrDefault(name, "");
  }

  /** On a release newer than the table of flags, this warns and leaves the flag out. */
  public FlagSet withFlag(String name, String value) {
    FlagTable table = FlagTable.ofThisRelease();
    if (table.isNewerThanTable()) {
      Log.warning(
          "TensorFlow Java %s is newer than this tfxla, and would abort on a flag that it has"
              + " dropped. So %s is left out. Upgrade tfxla, or add it to %s before the JVM"
              + " starts.",
          Natives.releaseOrUnknown(), spelled(name, value), FlagTable.variableOf(name));
      return this;
    }
    table.check(name, value);
    return withCheckedFlag(name, value);
  }

  private FlagSet withCheckedFlag(String name, String value) {
    return new FlagSet(plus(flags, name, value), plain, diskCache);
  }

  public FlagSet withVariable(String name, String value) {
    return new FlagSet(flags, plus(plain, name, value), diskCache);
  }

  public FlagSet withOneDnn(boolean on) {
    return withVariable("TF_ENABLE_ONEDNN_OPTS", on ? "1" : "0");
  }

  /** Gives each Session its own intra-op pool. Alone, this never makes {@link #apply} throw. */
  public FlagSet withOwnThreadPools() {
    return withVariable(OWN_POOLS, "true");
  }

  private FlagSet withoutOwnThreadPools() {
    SortedMap<String, String> rest = new TreeMap<>(plain);
    rest.remove(OWN_POOLS);
    return new FlagSet(flags, rest, diskCache);
  }

  /** Checks the cache's flags now, so that {@link #apply} cannot fail on them. */
  public FlagSet withDiskCache(Path folder) {
    FlagTable table = FlagTable.ofThisRelease();
    if (table.isNewerThanTable()) {
      Log.warning(
          "TensorFlow Java %s is newer than this tfxla, so the disk cache is off. Upgrade tfxla.",
          Natives.releaseOrUnknown());
      return this;
    }
    cachingIn("").flags.forEach(table::check);
    return new FlagSet(flags, plain, folder);
  }

  public void apply() {
    synchronized (FlagSet.class) {
      if (addsNothingTo(lastApplied)) {
        return;
      }
      if ((Natives.areLoaded() || !NativeEnvironment.canSet())
          && withoutOwnThreadPools().addsNothingTo(lastApplied.withoutOwnThreadPools())) {
        return; // loading the plan warns of what is missing
      }
      String byHand = ", or start the JVM with the variables from XlaFlags.toEnvironment().";
      if (Natives.areLoaded()) {
        throw Kind.ENVIRONMENT.exception(
            "It is too late for XlaFlags: TensorFlow has loaded, and may have read its settings."
                + " Apply them before any other use of TensorFlow%s",
            byHand);
      }
      if (!NativeEnvironment.canSet()) {
        throw Kind.ENVIRONMENT.exception(
            "XlaFlags.apply needs JNA. Depend on net.java.dev.jna:jna%s", byHand);
      }
      if (diskCache != null) { // it reads both, and either may name a file that cannot be read
        ProcessFlags.text(FlagTable.XLA_FLAGS);
        ProcessFlags.text(FlagTable.TF_XLA_FLAGS);
      }
      addToEnvironment();
      if (diskCache != null) {
        DiskCache.start(diskCache, ProcessFlags.text(FlagTable.XLA_FLAGS))
            .ifPresent(folder -> cachingIn(folder.toString()).addToEnvironment());
      }
      lastApplied = this; // these may have overruled the earlier ones
    }
  }

  /** Applies that one setting, if these have it and it is not too late. It changes no answer. */
  public void offerOwnThreadPools() {
    if (plain.containsKey(OWN_POOLS) && !Natives.areLoaded() && NativeEnvironment.canSet()) {
      NativeEnvironment.set(OWN_POOLS, plain.get(OWN_POOLS));
    }
  }

  private boolean addsNothingTo(FlagSet applied) {
    return equals(applied) || equals(EMPTY);
  }

  private void addToEnvironment() {
    Map<String, String> joined = new TreeMap<>(variables());
    joined.replaceAll(
        (name, value) ->
            name.endsWith("XLA_FLAGS") ? (ProcessFlags.text(name) + " " + value).trim() : value);
    joined.forEach(NativeEnvironment::set);
  }

  private static FlagSet cachingIn(String folder) {
    return EMPTY
        .withCheckedFlag("tf_xla_persistent_cache_directory", folder)
        .withCheckedFlag("tf_xla_deterministic_cluster_names", "true");
  }

  /** All but the disk cache, as environment variables. */
  public SortedMap<String, String> variables() {
    SortedMap<String, String> variables = new TreeMap<>(plain);
    for (String name : flags.keySet()) {
      String flag = spelled(name, flags.get(name));
      variables.merge(FlagTable.variableOf(name), flag, (a, b) -> a + " " + b);
    }
    return Collections.unmodifiableSortedMap(variables);
  }

  /** The variables that this process does not have, each as {@code NAME=value}. */
  public List<String> missingHere() {
    Map<String, String> missing = new TreeMap<>(variables());
    missing.entrySet().removeIf(each -> present(each.getKey()).contains(each.getValue()));
    return Lists.map(missing.entrySet(), each -> each.getKey() + "=" + each.getValue());
  }

  private static String present(String variable) {
    return variable.endsWith("XLA_FLAGS")
        ? ProcessFlags.text(variable)
        : NativeEnvironment.get(variable);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof FlagSet && parts().equals(((FlagSet) other).parts());
  }

  @Override
  public int hashCode() {
    return parts().hashCode();
  }

  private List<Object> parts() {
    return Arrays.asList(flags, plain, diskCache);
  }

  private static String spelled(String name, String value) {
    return "--" + name + "=" + Text.asFlagValue(value);
  }

  private static SortedMap<String, String> plus(
      SortedMap<String, String> known, String name, String value) {
    SortedMap<String, String> more = new TreeMap<>(known);
    more.put(name, value);
    return more;
  }
}
