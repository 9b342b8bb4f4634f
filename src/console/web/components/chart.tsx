import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { useStore } from '../state/store.ts';
import { isSystemDark, theme } from '../state/theme.ts';
import { moment, size } from '../text/format.ts';
import { Card, Protocol } from './layout.tsx';

const HEIGHT = 150;
const FONT = '11px system-ui, sans-serif';
const MIN_SPAN_SECONDS = 60;
/** Steps that are round in KiB and MiB. */
const BINARY_STEPS = Array.from({ length: 44 }, (_, power) => 2 ** power);

export interface Line {
  protocol: string;
  /** Null where nothing was measured. */
  values: (number | null)[];
}

interface ChartProps {
  title: string;
  /** In seconds since 1970. */
  times: number[];
  lines: Line[];
  format(value: number): string;
}

const clockTime = (seconds: number): string => moment(seconds * 1000).slice(-8);

/** uPlot gives null for both before there is a sample. */
function timeRange(first: number | null, last: number | null): [number, number] {
  const end = last ?? Date.now() / 1000;
  return [Math.min(first ?? end, end - MIN_SPAN_SECONDS), end];
}

function optionsOf(figure: HTMLElement, { lines, format }: ChartProps): uPlot.Options {
  // A canvas knows no style sheet, so each drawing asks for the colours of the theme.
  const text = (): string => getComputedStyle(figure).color;
  const grid = { stroke: () => getComputedStyle(figure).borderColor, width: 1 };
  const colourOf = (index: number) => (): string => {
    const entry = figure.querySelectorAll('.protocol')[index] ?? figure;
    return getComputedStyle(entry, '::before').backgroundColor;
  };
  const steps = format === size && { incrs: BINARY_STEPS };
  const axis = { stroke: text, font: FONT, ticks: { show: false } };
  return {
    width: figure.clientWidth,
    height: HEIGHT,
    padding: [10, 30, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: {
      x: { range: (_, min, max) => timeRange(min, max) },
      y: { range: (_, __, max) => [0, Math.max(max ?? 0, 1) * 1.1] },
    },
    axes: [
      { ...axis, size: 30, gap: 9, space: 80, grid: { show: false }, values: (_, ticks) => ticks.map(clockTime) },
      { ...axis, size: 66, space: 28, grid, ...steps, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, ...lines.map((_, index) => ({ stroke: colourOf(index), width: 1.75, points: { show: false } }))],
  };
}

/** The legend gives each line's latest value, or the one under the pointer, so the figures can be read without the picture. */
export function Chart(props: ChartProps): VNode {
  const { title, times, lines, format } = props;
  const figure = useRef<HTMLElement>(null);
  const canvas = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointedAt, setPointedAt] = useState<number>();
  const data: uPlot.AlignedData = [times, ...lines.map(({ values }) => values)];

  useEffect(() => {
    if (!figure.current || !canvas.current) return undefined;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointedAt(cursor.idx ?? undefined)] };
    const made = new uPlot({ ...optionsOf(figure.current, props), hooks }, data, canvas.current);
    const observer = new ResizeObserver(([entry]) =>
      made.setSize({ width: entry?.contentRect.width ?? 0, height: HEIGHT }),
    );
    observer.observe(canvas.current);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [lines.map(({ protocol }) => protocol).join(), format, useStore(theme), useStore(isSystemDark)]);
  useEffect(() => plot.current?.setData(data), [times.at(-1)]);

  const index = pointedAt ?? times.length - 1;
  const pointedTime = pointedAt === undefined ? undefined : times[pointedAt];
  return (
    <Card title={title} aside={pointedTime && <small>{clockTime(pointedTime)}</small>}>
      <figure class="chart" ref={figure}>
        <figcaption>
          {times.length === 0 && 'Measuring…'}
          {times.length > 0 &&
            lines.map(({ protocol, values }) => {
              const value = values[index] ?? null;
              return (
                <span key={protocol}>
                  <Protocol protocol={protocol} /> <b>{value === null ? '–' : format(value)}</b>
                </span>
              );
            })}
        </figcaption>
        <div ref={canvas} aria-hidden="true" />
      </figure>
    </Card>
  );
}
